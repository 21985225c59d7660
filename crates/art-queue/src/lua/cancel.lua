-- Cancels a job. One that waits and owes nobody a callback ends here; any other is flagged for a worker.

---@type string, string, string
local id, queue, job = ARGV[2], key('queue', ARGV[3]), ARGV[4]
---@type boolean, string, string
local needs_worker, result, entry = ARGV[5] == '1', ARGV[6], ARGV[7]
local RESULT_TTL = 300

local waiting = job ~= '' and redis.call('LREM', queue, 0, job) > 0
if waiting and not needs_worker then
  redis.call('SET', key('result', id), result, 'EX', RESULT_TTL)
  log('canceled', entry)
  return 1
end
if waiting then
  redis.call('LPUSH', queue, job)
elseif not wake(id) and redis.call('EXISTS', key('result', id)) == 1 then
  return 0
end
redis.call('SADD', key('jobs:cancel:requested'), id)
return 1
