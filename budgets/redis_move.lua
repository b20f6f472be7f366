-- Moves a lease to a later state, and adds to its counters, the report and the rows.
--
-- KEYS: the set that the lease must be in, the set of lapsed leases, the day's
--       report, the day's rows, then the counters.
-- ARGV: the lease, now (or "" unless it is lapsing), the report's time to live,
--       that of a lapsed lease, the row's time, the row (or ""), then for each
--       counter what to add to used and to spent, then the report's fields, each
--       with what to add.
-- Returns nil if the lease is not there to be moved, else words: each counter's
-- used, spent and credit from before.

local from, lapsed, report, rows = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local lease, now, counters = ARGV[1], tonumber(ARGV[2]), #KEYS - 4
if now then
  local deadline = redis.call('ZSCORE', from, lease)
  if not deadline or tonumber(deadline) > now then return nil end
  redis.call('ZADD', lapsed, ARGV[2], lease)
  redis.call('ZREMRANGEBYSCORE', lapsed, '-inf', string.format('%.0f', now - ARGV[4]))
  redis.call('PEXPIRE', lapsed, ARGV[4])
end
if redis.call('ZREM', from, lease) == 0 then return nil end

local reply = {}
for i = 1, counters do
  local counter = redis.call('HMGET', KEYS[i + 4], 'used', 'spent', 'credit')
  for j = 1, 3 do reply[3 * i - 3 + j] = counter[j] or '0' end
  if counter[1] then
    redis.call('HINCRBY', KEYS[i + 4], 'used', ARGV[2 * i + 5])
    redis.call('HINCRBY', KEYS[i + 4], 'spent', ARGV[2 * i + 6])
  end
end

local fields = 2 * counters + 7
for i = fields, #ARGV, 2 do
  redis.call('HINCRBY', report, ARGV[i], ARGV[i + 1])
end
if fields < #ARGV then redis.call('PEXPIRE', report, ARGV[3]) end
if ARGV[6] ~= '' then
  redis.call('ZADD', rows, ARGV[5], ARGV[6])
  redis.call('PEXPIRE', rows, ARGV[3])
end
return table.concat(reply, ' ')
