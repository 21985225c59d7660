-- Renews a worker's lease and registration, requeues the jobs of dead workers, and wakes the runs whose time to
-- decide is up. Returns how many jobs it requeued.

---@type integer, boolean, string
local lease_ms, may_reap, seconds = tonumber(ARGV[3]), ARGV[4] == '1', ARGV[5]
local HEARTBEAT_TTL, BATCH = 30, 16

---@param dead string a holder
---@return integer
local function reap(dead)
  local tickets = tickets_of(dead)
  for _, ticket in ipairs(tickets) do
    local note = note_of(dead, ticket)
    if not note.spared then redis.call('HINCRBY', deaths, note.digest, 1) end
    give_back(dead, ticket, note)
  end
  redis.call('EXPIRE', deaths, 7 * 24 * HOUR)
  redis.call('ZREM', leases, dead)
  redis.call('DEL', key('claims', dead, 'stored'))
  redis.call('SET', key('workers:gone', worker_of(dead)), 1, 'EX', HOUR)
  return #tickets
end

redis.call('ZADD', leases, now() + lease_ms, holder)
local requeued = 0
if may_reap then
  for _, dead in ipairs(redis.call('ZRANGEBYSCORE', leases, 0, now(), 'LIMIT', 0, BATCH)) do
    requeued = requeued + reap(dead)
  end
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', key('jobs:suspended'), 0, now(), 'LIMIT', 0, BATCH)) do wake(id) end

local worker = worker_of(holder)
redis.call('SADD', key('workers:registry'), worker)
redis.call('SET', key('workers:heartbeat', worker), seconds, 'EX', HEARTBEAT_TTL)
redis.call('SET', key('workers:last_seen', worker), seconds)
redis.call('DEL', key('workers:gone', worker))
return requeued
