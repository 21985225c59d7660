-- Cancels a job. It ends here, unless a living worker has it: then it is flagged for that one.
-- Returns whether the job was still open.

---@type string, string, string
local id, queue_name, job = ARGV[2], ARGV[3], ARGV[4]
---@type string, string, string
local result, entry, callback_url = ARGV[5], ARGV[6], ARGV[7]
-- From here on come the runs that it may have left open, as members of `runs:unclosed`. The first has its own id.
local FIRST_RUN, RESULT_TTL = 8, 300

---@return boolean
local function take_from_dead_worker()
  for _, dead in ipairs(redis.call('ZRANGEBYSCORE', leases, 0, now())) do
    for _, ticket in ipairs(tickets_of(dead)) do
      local note = note_of(dead, ticket)
      if note.id == id then
        drop_claim(dead, ticket, note)
        return true
      end
    end
  end
  return false
end

---@return boolean
local function take_from_queue()
  local queue = open_queue(queue_name)
  check_seal(queue)
  local places = redis.call('LPOS', queue.jobs, job, 'COUNT', 0)
  for index = #places, 1, -1 do remove_job(queue, places[index]) end
  return #places > 0
end

---@return boolean
local function withdraw()
  if redis.call('SISMEMBER', key('jobs:running'), id) == 1 then return take_from_dead_worker() end
  return unpark(id) ~= false or redis.call('ZSCORE', waiting, id) ~= false or job ~= '' and take_from_queue()
end

if not withdraw() then
  if redis.call('EXISTS', key('result', id)) == 1 then return 0 end
  redis.call('SADD', key('jobs:cancel:requested'), id)
  return 1
end
-- Until a retry has had its turn, the run that it would continue is not its own.
local last_run = has_turn(id) and #ARGV or math.min(#ARGV, FIRST_RUN)
for index = FIRST_RUN, last_run do redis.call('SADD', key('runs:unclosed'), ARGV[index]) end
redis.call('SET', key('result', id), result, 'EX', RESULT_TTL)
redis.call('SREM', key('jobs:cancel:requested'), id)
log('canceled', entry)
leave_line(id)
if callback_url ~= '' then redis.call('RPUSH', key('queue:callbacks'), callback_of(id, callback_url, result, false)) end
return 1
