-- Adds leases if every counter has room.
--
-- KEYS: the key's open leases, then the counters.
-- ARGV: now, the leases' deadline, then for each counter its room, the amount and
--       its time to live (0: for ever), then the leases.
-- Returns "ok", "full" or "overdue", then each counter's used and spent from before.

-- Lua's numbers are doubles, so amounts stay decimal strings and Redis does the adding.
local function above(used, room)
  if room:byte() == 45 then return true end -- a minus sign
  return #used > #room or (#used == #room and used > room)
end

local counters = #KEYS - 1
local leases = 3 * counters + 3
local reply, fresh, full = {'ok'}, {}, false
for i = 1, counters do
  local counter = redis.call('HMGET', KEYS[i + 1], 'used', 'spent')
  fresh[i] = not counter[1]
  reply[2 * i], reply[2 * i + 1] = counter[1] or '0', counter[2] or '0'
  full = full or above(reply[2 * i], ARGV[3 * i])
end

-- A client may send a command again after losing the reply.
if redis.call('ZSCORE', KEYS[1], ARGV[leases]) then return reply end

if full then
  local overdue = redis.call('ZCOUNT', KEYS[1], '-inf', ARGV[1]) > 0
  reply[1] = overdue and 'overdue' or 'full'
  return reply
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
return reply
