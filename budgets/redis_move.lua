-- Moves a lease to a later state, and adds to its counters and to the report.
--
-- KEYS: the set that the lease must be in, the day's report, then the counters,
--       and last, only if the lease is lapsing, the set of lapsed leases.
-- ARGV: the lease, now (or "" unless it is lapsing), the report's time to live,
--       that of a lapsed lease, then for each counter what to add to used and to
--       spent, then the report's fields, each with what to add.
-- Returns nil if the lease is not there to be moved, else each counter's used and
-- spent from before.

local lease, now, counters = ARGV[1], tonumber(ARGV[2]), #KEYS - 2
if now then
  local deadline = redis.call('ZSCORE', KEYS[1], lease)
  if not deadline or tonumber(deadline) > now then return nil end
  local lapsed = KEYS[#KEYS]
  counters = counters - 1
  redis.call('ZADD', lapsed, ARGV[2], lease)
  redis.call('ZREMRANGEBYSCORE', lapsed, '-inf', string.format('%.0f', now - ARGV[4]))
  redis.call('PEXPIRE', lapsed, ARGV[4])
end
if redis.call('ZREM', KEYS[1], lease) == 0 then return nil end

local reply = {}
for i = 1, counters do
  local counter = redis.call('HMGET', KEYS[i + 2], 'used', 'spent')
  reply[2 * i - 1], reply[2 * i] = counter[1] or '0', counter[2] or '0'
  if counter[1] then
    redis.call('HINCRBY', KEYS[i + 2], 'used', ARGV[2 * i + 3])
    redis.call('HINCRBY', KEYS[i + 2], 'spent', ARGV[2 * i + 4])
  end
end

local fields = 2 * counters + 5
for i = fields, #ARGV, 2 do
  redis.call('HINCRBY', KEYS[2], ARGV[i], ARGV[i + 1])
end
if fields < #ARGV then redis.call('PEXPIRE', KEYS[2], ARGV[3]) end
return reply
