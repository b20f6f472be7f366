-- Adds leases if every counter has room.
--
-- KEYS: the key's open leases, then the counters.
-- ARGV: now, the leases' deadline, then for each counter its room, the amount and
--       its time to live (0: for ever), then the leases.
-- Returns words: "ok", "full" or "overdue", then each counter's used, spent and credit from before.

-- Lua's numbers are doubles, so amounts stay decimal strings and Redis does the
-- adding. They are compared in two halves, each of which a double holds exactly.
local function halves(text)
  local sign = 1
  if text:byte() == 45 then sign, text = -1, text:sub(2) end -- a minus sign
  return sign * (tonumber(text:sub(1, -10)) or 0), sign * tonumber(text:sub(-9))
end

local function above(used, credit, room)
  local used_high, used_low = halves(used)
  local credit_high, credit_low = halves(credit)
  local room_high, room_low = halves(room)
  return (used_high - credit_high - room_high) * 1e9 + (used_low - credit_low - room_low) > 0
end

local counters = #KEYS - 1
local leases = 3 * counters + 3
local reply, fresh, full = {'ok'}, {}, false
for i = 1, counters do
  local counter = redis.call('HMGET', KEYS[i + 1], 'used', 'spent', 'credit')
  fresh[i] = not counter[1]
  for j = 1, 3 do reply[3 * i - 2 + j] = counter[j] or '0' end
  full = full or above(reply[3 * i - 1], reply[3 * i + 1], ARGV[3 * i])
end

-- A client may send a command again after losing the reply.
if redis.call('ZSCORE', KEYS[1], ARGV[leases]) then return table.concat(reply, ' ') end

if full then
  local overdue = redis.call('ZCOUNT', KEYS[1], '-inf', ARGV[1]) > 0
  reply[1] = overdue and 'overdue' or 'full'
  return table.concat(reply, ' ')
end

for i = leases, #ARGV do
  redis.call('ZADD', KEYS[1], ARGV[2], ARGV[i])
end
for i = 1, counters do
  redis.call('HINCRBY', KEYS[i + 1], 'used', ARGV[3 * i + 1])
  if fresh[i] and ARGV[3 * i + 2] ~= '0' then
    redis.call('PEXPIRE', KEYS[i + 1], ARGV[3 * i + 2])
  end
end
return table.concat(reply, ' ')
