-- Claims the first jobs of a queue that can start on this worker.
-- Returns what is left, and {id, job, its size, provider, deaths, has meta, canceled} for each job.

---@type string, integer, integer
local queue_name, first_ticket, wanted = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
---@type table<string, integer> free calls, for each provider that has a limit
local room = cjson.decode(ARGV[6])
---@type {lease_ms: integer, max_bytes: integer, max_attempts: integer, default: string, routes: table<string, string>, agents: table<string, string>}
local settings = cjson.decode(ARGV[7])
local NOTHING, MORE, ONLY_WAITING = 0, 1, 2
local LONGEST_ID, LONGEST_FIELD, SEAL_TRUSTED_SECS = 512, 4096, 5
-- Redis serves nobody while a script runs, and a claim that outlasts its reply is undone and tried again.
local MOST_JOBS_READ, MOST_READ = 256, math.max(settings.max_bytes, 16 * 1024 * 1024)
local takes_runs = queue_name == 'runs'

---@param value any
---@return table
local function object(value)
  return type(value) == 'table' and value or {}
end

---@param value any
---@return string|nil
local function short_text(value)
  return type(value) == 'string' and #value <= LONGEST_FIELD and value or nil
end

---@param value any
---@return string
local function trimmed(value)
  return string.match(short_text(value) or '', '^%s*(.*%S)') or ''
end

---@param job string
---@return table envelope, string id
local function open(job)
  local is_json, envelope = pcall(cjson.decode, job)
  envelope = object(is_json and envelope)
  local id = envelope.job_id
  if not is_json then id = string.match(string.sub(job, 1, LONGEST_FIELD), '"job_id"%s*:%s*"([^"\\]+)"') end
  if type(id) == 'number' then id = string.format('%.17g', id) end
  return envelope, type(id) == 'string' and #id <= LONGEST_ID and id or ''
end

--- A label says what the job asks for, since workers may differ in which provider that is.
---@param payload table
---@return string
local function label_of(payload)
  local llm = object(payload.llm)
  local provider = string.lower(trimmed(llm.provider))
  if provider ~= '' or trimmed(llm.model) ~= '' then return 'provider:' .. provider end
  return 'agent:' .. (takes_runs and trimmed(payload.agent) or '')
end

--- Mirrors `Models::choose` and `Models::choose_for_run`.
---@param label string
---@return string provider empty if the job calls none
local function provider_of(label)
  local kind, name = string.match(label, '^(%a+):(.*)')
  if kind == 'agent' then return settings.agents[name] or settings.default end
  if kind ~= 'provider' then return '' end
  return settings.routes[name] or (takes_runs and name ~= '' and '' or 'ollama')
end

---@param label string
---@return boolean
local function can_start(label)
  local digest = string.match(label, '^unreadable:(.*)')
  if digest then return redis.call('EXISTS', key('job:unreadable', holder, digest)) == 0 end
  return (room[provider_of(label)] or 1) > 0
end

--- Whether this very job is running or has its result. Savant's hub can put a job back after a worker took it.
---@param id string
---@param digest string
---@return boolean
local function is_duplicate(id, digest)
  if id == '' then return false end
  if takes_runs and redis.call('EXISTS', key('job:parked', id)) == 1 then return true end
  local seen = redis.call('GET', key('job:seen', id))
  if not seen or string.sub(seen, 1, #digest) ~= digest then return false end
  return seen == digest or redis.call('EXISTS', key('result', id)) == 1
end

--- What it takes to report the failure of a job that the worker should not even read.
---@param envelope table
---@return string
local function stand_in(envelope)
  local continues = {}
  for index, run in ipairs(object(envelope.continues)) do continues[index] = short_text(run) or '' end
  return cjson.encode({
    callback_url = short_text(envelope.callback_url),
    thread_id = short_text(envelope.thread_id),
    continues = continues,
    payload = { correlation_id = short_text(object(envelope.payload).correlation_id) },
  })
end

---@param ticket integer
---@param job string
---@param note Note
local function hold(ticket, job, note)
  put_claim(ticket, job, note)
  if note.id == '' then return end
  redis.call('SADD', key('jobs:running'), note.id)
  redis.call('SET', key('job:worker', note.id), worker_of(holder), 'EX', HOUR)
  redis.call('SET', key('job:seen', note.id), note.digest, 'EX', HOUR)
end

--- Puts a run in its thread's line, and sets it aside unless it is the first there.
---@param thread any
---@param id string
---@param job string
---@return boolean
local function waits_for_thread(thread, id, job)
  if not takes_runs or id == '' or type(thread) ~= 'string' then return false end
  -- The first release kept no lines.
  local parked = redis.call('GET', key('run:parked', thread))
  local parked_job = parked and redis.call('HGET', key('job:parked', parked), 'job')
  if parked_job then enter_line('LPUSH', thread, parked, parked_job) end
  enter_line('RPUSH', thread, id, job)
  if has_turn(id) then return false end
  set_aside(id)
  return true
end

--- Returns the claim, or the label with which the job stays in the queue, or neither if it leaves unclaimed.
---@param ticket integer
---@param job string
---@return table|nil claim, string|nil label
local function try(ticket, job)
  local read = #job > MOST_READ and string.sub(job, 1, LONGEST_FIELD) .. #job or job
  local envelope, id = open(read)
  local payload, digest = object(envelope.payload), redis.sha1hex(read)
  if is_duplicate(id, digest) then return end
  local canceled = redis.call('SISMEMBER', key('jobs:cancel:requested'), id)
  local oversized = #job > settings.max_bytes
  if not oversized and waits_for_thread(envelope.thread_id, id, job) then return end
  if takes_runs and not can_start('unreadable:' .. digest) then return nil, 'unreadable:' .. digest end

  local needs_no_model = canceled == 1 or oversized or not takes_runs and trimmed(payload.forced_tool) ~= ''
  local label = needs_no_model and UNREAD or label_of(payload)
  if not can_start(label) then return nil, label end
  local provider = provider_of(label)
  room[provider] = room[provider] and room[provider] - 1

  local died = tonumber(redis.call('HGET', deaths, digest)) or 0
  local spared = died > 0 and died == settings.max_attempts - 1
  hold(ticket, job, { id = id, queue = queue_name, digest = digest, spared = spared })
  local body = (oversized or died >= settings.max_attempts) and stand_in(envelope) or job
  return { id, body, #job, provider, died, redis.call('EXISTS', key('job:meta', id)), canceled }
end

--- The place of the first job that may be able to start: a labelled one, or else the first without a label.
---@param queue Queue
---@return integer
local function first_candidate(queue)
  local first = queue.labelled
  if first == 0 then return 0 end
  for _, label in ipairs(redis.call('HKEYS', queue.counts)) do
    if first > 0 and can_start(label) then first = redis.call('LPOS', queue.labels, label, 'MAXLEN', first) or first end
  end
  return first
end

undo_claims(first_ticket, wanted)
local queue = open_queue(queue_name)
if queue.labelled > 0 then
  -- Checking the seal copies a job, so a look at a queue that seems unchanged does it only now and then.
  local seems_unchanged = first_candidate(queue) == queue.labelled and redis.call('LLEN', queue.jobs) == queue.labelled
  if seems_unchanged and not redis.call('SET', queue.seal .. ':checked', 1, 'NX', 'EX', SEAL_TRUSTED_SECS) then
    return { ONLY_WAITING, {} }
  end
  check_seal(queue)
end

local claimed, jobs_read, bytes_read = {}, 0, 0
while #claimed < wanted and jobs_read < MOST_JOBS_READ and bytes_read < MOST_READ do
  local index = first_candidate(queue)
  local job = redis.call('LINDEX', queue.jobs, index)
  if not job then return { queue.labelled > 0 and ONLY_WAITING or NOTHING, claimed } end
  if jobs_read == 0 then redis.call('ZADD', leases, now() + settings.lease_ms, holder) end
  jobs_read, bytes_read = jobs_read + 1, bytes_read + #job
  local claim, label = try(first_ticket + #claimed, job)
  if label then set_label(queue, index, job, label) else remove_job(queue, index) end
  claimed[#claimed + 1] = claim
end
return { redis.call('EXISTS', queue.jobs) == 1 and MORE or NOTHING, claimed }
