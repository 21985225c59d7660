-- The order of a thread's jobs, and suspended runs.
--
-- `line:THREAD` lists the ids of a thread's open jobs, and `job:open:ID` has each job and its thread. The first in line
-- has the thread until it ends, whether it is queued, running or suspended. The others are in `jobs:waiting` and in no
-- queue, until the job before them calls them.

-- Threads, by the time at which a heartbeat next checks their line.
local lines, waiting = key('lines'), key('jobs:waiting')
-- Suspended jobs, by the time at which they wake unasked, and by the time at which a worker next reads their journal.
local suspended, rechecks = key('jobs:suspended'), key('jobs:rechecks')

--- A check may search the whole queue, so it is seldom made for a line in which no job waits for another.
---@param thread string
---@return integer milliseconds
local function next_check(thread)
  return now() + (redis.call('LLEN', key('line', thread)) > 1 and 10 or HOUR) * 1000
end

--- Does nothing if the job is in a line already.
---@param push 'LPUSH'|'RPUSH'
---@param thread string
---@param id string
---@param job string
local function enter_line(push, thread, id, job)
  if redis.call('EXISTS', key('job:open', id)) == 1 then return end
  redis.call('HSET', key('job:open', id), 'job', job, 'thread', thread)
  redis.call(push, key('line', thread), id)
  redis.call('ZADD', lines, 'LT', next_check(thread), thread)
end

---@param id string
---@return boolean
local function has_turn(id)
  local thread = redis.call('HGET', key('job:open', id), 'thread')
  return thread and redis.call('LINDEX', key('line', thread), 0) == id
end

---@param id string
local function set_aside(id)
  local last = redis.call('ZRANGE', waiting, -1, -1, 'WITHSCORES')[2]
  redis.call('ZADD', waiting, 'NX', (tonumber(last) or 0) + 1, id)
end

--- Queues the first job of a line, if it was set aside. It goes last, or one busy thread could starve all others.
---@param thread string
local function call_next(thread)
  local id = redis.call('LINDEX', key('line', thread), 0)
  if not id then
    redis.call('ZREM', lines, thread)
  elseif redis.call('ZREM', waiting, id) == 1 then
    local job = redis.call('HGET', key('job:open', id), 'job')
    if job then redis.call('RPUSH', key('queue:runs'), job) end
  end
end

--- For a job that has ended. Its copy stays for another hour, so that it can be inspected and retried.
---@param id string
local function leave_line(id)
  local job, thread = unpack(redis.call('HMGET', key('job:open', id), 'job', 'thread'))
  if not job then return end
  redis.call('DEL', key('job:open', id))
  redis.call('SET', key('job:meta', id), job, 'EX', HOUR)
  redis.call('ZREM', waiting, id)
  redis.call('LREM', key('line', thread), 1, id)
  call_next(thread)
end

--- Has workers read a suspended job's journal soon, and then ever more seldom.
---@param id string
local function recheck_soon(id)
  redis.call('HSET', key('job:parked', id), 'since', now())
  redis.call('ZADD', rechecks, now() + 1000, id)
end

--- Takes a suspended run off the shelf.
---@param id string
---@return string|false job
local function unpark(id)
  redis.call('ZREM', suspended, id)
  redis.call('ZREM', rechecks, id)
  local job, thread = unpack(redis.call('HMGET', key('job:parked', id), 'job', 'thread'))
  if not job then return false end
  -- The first release kept no lines.
  enter_line('LPUSH', thread, id, job)
  redis.call('DEL', key('job:parked', id), key('run:parked', thread), key('result', id), key('job:seen', id))
  return job
end

--- Puts a suspended run first in its queue.
---@param id string
---@return boolean
local function wake(id)
  local job = unpark(id)
  if not job then return false end
  redis.call('SET', key('job:meta', id), job, 'EX', HOUR)
  push_first('runs', job)
  return true
end

