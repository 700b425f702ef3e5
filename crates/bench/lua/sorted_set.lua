-- A sorted set of IDs, scored by when each stops counting. Left to expire, the IDs make an
-- exact sliding log; removed with ZREM when the work ends, they make a semaphore.
local key, id = KEYS[1], ARGV[4]
local limit, window, now = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
if redis.call('ZCARD', key) >= limit then
  return 0
end
redis.call('ZADD', key, now + window, id)
redis.call('PEXPIRE', key, window)
return 1
