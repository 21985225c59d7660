-- Stores the results of claimed jobs. From ARGV[4] on, each has six: ticket, list, result, log entry or thread,
-- the time at which a suspended run wakes unasked, and the URL to call back. The ticket of a job with such a URL goes
-- on as the claim on its callback. Returns {verdict, result key to wake or false} for each.

---@type string
local result_ttl = ARGV[3]
local STORED, LOST, REQUEUED, CANCELED = 0, 1, 2, 3

--- Leaves the result as a list and as a string under two names of the ticket's, for the worker to rename.
---@param ticket string
---@param result string
local function stage(ticket, result)
  local staged = key('staged', holder, ticket)
  redis.call('RPUSH', staged .. ':list', result)
  redis.call('EXPIRE', staged .. ':list', result_ttl)
  redis.call('SET', staged, result, 'EX', result_ttl)
end

---@param ticket string
---@param id string
---@param thread string
---@param wakes_at string
local function park(ticket, id, thread, wakes_at)
  local job = redis.call('HGET', key('claims', holder, 'jobs'), ticket)
  redis.call('HSET', key('job:parked', id), 'job', job, 'thread', thread)
  redis.call('SET', key('run:parked', thread), id)
  redis.call('ZADD', suspended, wakes_at, id)
  recheck_soon(id)
end

---@param ticket string
---@param list 'completed'|'failed'|'canceled'|'suspended'
---@param result string
---@param detail string
---@param wakes_at string
---@param callback_url string
---@return {[1]: integer, [2]: string|false}
local function finish(ticket, list, result, detail, wakes_at, callback_url)
  local note, receipt = note_of(holder, ticket), key('claims', holder, 'stored')
  -- A repeat of a request whose reply was lost must not read as a lost claim.
  if not note then return { redis.call('SISMEMBER', receipt, ticket) == 1 and STORED or LOST, false } end
  if note.queue == 'callbacks' then return { STORED, false } end
  local id, is_step = note.id, note.queue ~= 'runs'
  local canceled = redis.call('SISMEMBER', key('jobs:cancel:requested'), id) == 1
  if canceled and is_step and list ~= 'canceled' then return { CANCELED, false } end
  if list == 'suspended' and (redis.call('DEL', key('run:decided', detail)) == 1 or canceled) then
    give_back(holder, ticket, note)
    return { REQUEUED, false }
  end
  if id ~= '' then redis.call('SET', key('result', id), result, 'EX', result_ttl) end
  if list == 'suspended' then
    park(ticket, id, detail, wakes_at)
    redis.call('PERSIST', key('result', id))
  else
    log(list, detail)
    redis.call('SREM', key('jobs:cancel:requested'), id)
    if not is_step then leave_line(id) end
  end
  drop_claim(holder, ticket, note)
  if callback_url ~= '' then hold_callback(ticket, callback_of(id, callback_url, result, list == 'suspended')) end
  redis.call('HDEL', deaths, note.digest)
  redis.call('SADD', receipt, ticket)
  if id ~= '' then redis.call('SET', key('job:seen', id), note.digest .. ' ended', 'EX', result_ttl) end
  if id == '' or not is_step then return { STORED, false } end
  stage(ticket, result)
  return { STORED, key('result', id) }
end

-- A worker repeats only its latest request, so a new one ends the need for earlier receipts.
local receipts = key('claims', holder, 'stored')
local is_repeat = false
for index = 4, #ARGV, 6 do is_repeat = is_repeat or redis.call('SISMEMBER', receipts, ARGV[index]) == 1 end
if not is_repeat then redis.call('DEL', receipts) end

local verdicts = {}
for index = 4, #ARGV, 6 do verdicts[#verdicts + 1] = finish(unpack(ARGV, index, index + 5)) end
redis.call('EXPIRE', receipts, HOUR)
return verdicts
