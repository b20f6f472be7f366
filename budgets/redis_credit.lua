-- Puts a credit on record and raises its counters, unless it is on record already.
--
-- KEYS: the key's credits, then the counters.
-- ARGV: now, the record, how long records are kept, then for each counter the
--       amount and its time to live (0: for ever).

if redis.call('ZADD', KEYS[1], 'NX', ARGV[1], ARGV[2]) == 0 then return '' end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', ARGV[1] - ARGV[3]))
redis.call('PEXPIRE', KEYS[1], ARGV[3])
for i = 2, #KEYS do
  redis.call('HINCRBY', KEYS[i], 'credit', ARGV[2 * i])
  if ARGV[2 * i + 1] ~= '0' then redis.call('PEXPIRE', KEYS[i], ARGV[2 * i + 1]) end
end
return ''
