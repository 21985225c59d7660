-- Renews a worker's lease and registration, requeues the jobs of dead workers, wakes the runs whose time to decide is
-- up, and checks the lines that are due. Returns how many jobs it requeued.

---@type integer, boolean, string
local lease_ms, may_reap, seconds = tonumber(ARGV[3]), ARGV[4] == '1', ARGV[5]
local HEARTBEAT_TTL, BATCH = 30, 64
-- Dead workers, by the time at which they leave the register.
local departures = key('workers:departures')

---@param dead string a holder
---@return integer
local function reap(dead)
  local jobs = 0
  for _, ticket in ipairs(tickets_of(dead)) do
    local note = note_of(dead, ticket)
    if note.queue ~= 'callbacks' then jobs = jobs + 1 end
    if not note.spared then redis.call('HINCRBY', deaths, note.digest, 1) end
    give_back(dead, ticket, note)
  end
  redis.call('EXPIRE', deaths, 7 * 24 * HOUR)
  redis.call('ZREM', leases, dead)
  redis.call('DEL', key('claims', dead, 'stored'))
  redis.call('SET', key('workers:gone', worker_of(dead)), 1, 'EX', HOUR)
  redis.call('ZADD', departures, now() + HOUR * 1000, worker_of(dead))
  return jobs
end

--- Whether a job is anywhere but in its line. A worker of the first release ends a job and leaves it there.
---@param id string
---@return boolean
local function is_under_way(id)
  local job = redis.call('HGET', key('job:open', id), 'job')
  return job and (redis.call('SISMEMBER', key('jobs:running'), id) == 1
    or redis.call('ZSCORE', suspended, id) ~= false
    or redis.call('ZSCORE', waiting, id) ~= false
    or redis.call('LPOS', open_queue('runs').jobs, job) ~= false)
end

---@param thread string
local function check_line(thread)
  redis.call('ZADD', lines, next_check(thread), thread)
  local first = redis.call('LINDEX', key('line', thread), 0)
  if first and not is_under_way(first) then
    redis.call('LPOP', key('line', thread))
    leave_line(first)
  end
  call_next(thread)
end

redis.call('ZADD', leases, now() + lease_ms, holder)
local requeued = 0
if may_reap then
  for _, dead in ipairs(redis.call('ZRANGEBYSCORE', leases, 0, now(), 'LIMIT', 0, BATCH)) do
    requeued = requeued + reap(dead)
  end
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', suspended, 0, now(), 'LIMIT', 0, BATCH)) do wake(id) end
for _, thread in ipairs(redis.call('ZRANGEBYSCORE', lines, 0, now(), 'LIMIT', 0, BATCH)) do check_line(thread) end
for _, dead in ipairs(redis.call('ZRANGEBYSCORE', departures, 0, now(), 'LIMIT', 0, BATCH)) do
  redis.call('ZREM', departures, dead)
  -- One that has come back registers again with its next beat.
  redis.call('SREM', key('workers:registry'), dead)
  redis.call('DEL', key('workers:last_seen', dead))
end

local worker = worker_of(holder)
redis.call('SADD', key('workers:registry'), worker)
redis.call('SET', key('workers:heartbeat', worker), seconds, 'EX', HEARTBEAT_TTL)
redis.call('SET', key('workers:last_seen', worker), seconds)
redis.call('DEL', key('workers:gone', worker))
return requeued
