-- Precedes every script. ARGV[1] is always the key prefix.

---@type string
local prefix = ARGV[1]
local LOG_LENGTH = 100
local HOUR = 3600

---@param ... string|integer
---@return string
local function key(...)
  return prefix .. table.concat({ ... }, ':')
end

--- Redis's clock, so that workers' clocks need not agree.
---@return integer milliseconds
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param list 'completed'|'failed'|'canceled'
---@param entry string
local function log(list, entry)
  redis.call('LPUSH', key('jobs', list), entry)
  redis.call('LTRIM', key('jobs', list), 0, LOG_LENGTH - 1)
end

--- Takes a suspended run off the shelf.
---@param id string
---@return string|false job
local function unpark(id)
  redis.call('ZREM', key('jobs:suspended'), id)
  local parked = redis.call('HMGET', key('job:parked', id), 'job', 'thread')
  if parked[1] then
    redis.call('DEL', key('job:parked', id), key('run:parked', parked[2]), key('result', id), key('job:seen', id))
  end
  return parked[1]
end

--- Puts a suspended run first in its queue.
---@param id string
---@return boolean
local function wake(id)
  local job = unpark(id)
  if job then redis.call('LPUSH', key('queue:runs'), job) end
  return job ~= false
end

