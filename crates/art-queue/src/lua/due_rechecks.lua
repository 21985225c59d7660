-- Returns {id, thread, next recheck} for the suspended jobs whose journals are due to be read, and puts that off.

local BATCH, SHORTEST_MS, LONGEST_MS = 64, 1000, 600000

local due = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', rechecks, 0, now(), 'LIMIT', 0, BATCH)) do
  local thread, since = unpack(redis.call('HMGET', key('job:parked', id), 'thread', 'since'))
  if not thread then
    redis.call('ZREM', rechecks, id)
  elseif redis.call('SISMEMBER', key('jobs:cancel:requested'), id) == 1 then
    wake(id)
  else
    local next_time = now() + math.min(LONGEST_MS, math.max(SHORTEST_MS, now() - (tonumber(since) or 0)))
    redis.call('ZADD', rechecks, next_time, id)
    due[#due + 1] = { id, thread, next_time }
  end
end
return due
