-- Claims jobs from the head of a queue, passing over those whose provider has no room on this worker.
-- Returns whether any were passed over, and {id, job, its size, provider, deaths, has meta, canceled} for each.

---@type string, integer, integer
local queue_name, first_ticket, wanted = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
---@type table<string, integer> free calls, for each provider that has a limit
local room = cjson.decode(ARGV[6])
---@type {lease_ms: integer, max_bytes: integer, max_attempts: integer, default: string, routes: table<string, string>, agents: table<string, string>}
local settings = cjson.decode(ARGV[7])
local queue = key('queue', queue_name)
local MOST_UNREADABLE = 256
local LOOK_AHEAD, MOST_DUPLICATES, LONGEST_ID, LONGEST_FIELD = 32, 256, 512, 4096
-- Redis serves nobody while a script runs, and a claim that outlasts its reply is undone and tried again.
local MOST_READ = math.max(settings.max_bytes, 16 * 1024 * 1024)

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

--- Mirrors `Models::choose_or`.
---@param payload table
---@return string
local function provider_of(payload)
  local llm = object(payload.llm)
  local name = string.lower(string.match(short_text(llm.provider) or '', '^%s*(.*%S)') or '')
  if name == '' and not string.find(short_text(llm.model) or '', '%S') then
    return queue_name == 'runs' and settings.agents[short_text(payload.agent) or ''] or settings.default
  end
  return settings.routes[name] or 'ollama'
end

--- Whether this very job is running or has its result. Savant's hub can put a job back after a worker took it.
---@param id string
---@param digest string
---@return boolean
local function is_duplicate(id, digest)
  local seen = id ~= '' and redis.call('GET', key('job:seen', id))
  if not seen or string.sub(seen, 1, #digest) ~= digest then return false end
  return seen == digest or redis.call('EXISTS', key('result', id)) == 1
end

--- What it takes to report the failure of a job that the worker should not even read.
---@param envelope table
---@return string
local function stand_in(envelope)
  local payload = { correlation_id = short_text(object(envelope.payload).correlation_id) }
  local callback_url, thread_id = short_text(envelope.callback_url), short_text(envelope.thread_id)
  return cjson.encode({ callback_url = callback_url, thread_id = thread_id, payload = payload })
end

---@param ticket integer
---@param job string
---@param note Note
local function hold(ticket, job, note)
  redis.call('HSET', key('claims', holder, 'jobs'), ticket, job)
  redis.call('HSET', key('claims', holder, 'notes'), ticket, cjson.encode(note))
  if note.id == '' then return end
  redis.call('SADD', key('jobs:running'), note.id)
  redis.call('SET', key('job:worker', note.id), worker_of(holder), 'EX', HOUR)
  redis.call('SET', key('job:seen', note.id), note.digest, 'EX', HOUR)
end

---@param ticket integer
---@param job string
---@return table|'duplicate'|'no room'|'unreadable'
local function try(ticket, job)
  local read = #job > MOST_READ and string.sub(job, 1, LONGEST_FIELD) .. #job or job
  local envelope, id = open(read)
  local payload = object(envelope.payload)
  local canceled = redis.call('SISMEMBER', key('jobs:cancel:requested'), id)
  local provider = provider_of(payload)
  local oversized = #job > settings.max_bytes
  if canceled == 1 or oversized or (short_text(payload.forced_tool) or '') ~= '' then provider = '' end
  if (room[provider] or 1) < 1 then return 'no room' end
  local digest = redis.sha1hex(read)
  if queue_name == 'runs' and redis.call('EXISTS', key('job:unreadable', holder, digest)) == 1 then return 'unreadable' end
  if is_duplicate(id, digest) then return 'duplicate' end
  room[provider] = room[provider] and room[provider] - 1
  local died = tonumber(redis.call('HGET', deaths, digest)) or 0
  local spared = died > 0 and died == settings.max_attempts - 1
  hold(ticket, job, { id = id, queue = queue_name, digest = digest, spared = spared })
  local body = (oversized or died >= settings.max_attempts) and stand_in(envelope) or job
  return { id, body, #job, provider, died, redis.call('EXISTS', key('job:meta', id)), canceled }
end

-- A repeat of a request whose reply was lost first undoes that request.
if note_of(holder, first_ticket) then
  for ticket = first_ticket + wanted - 1, first_ticket, -1 do
    local note = note_of(holder, ticket)
    if note then give_back(holder, ticket, note) end
  end
end

-- A blocking move leaves its job in a list that all workers share, so that a death just then loses nothing.
while redis.call('LMOVE', queue .. ':taken', queue, 'RIGHT', 'LEFT') do end

local claimed, passed, unreadable, duplicates = {}, 0, 0, 0
while #claimed < wanted and passed - unreadable < LOOK_AHEAD and unreadable < MOST_UNREADABLE and duplicates < MOST_DUPLICATES do
  local job = redis.call('LINDEX', queue, passed)
  if not job then break end
  if #claimed == 0 then redis.call('ZADD', leases, now() + settings.lease_ms, holder) end
  local outcome = try(first_ticket + #claimed, job)
  if outcome == 'no room' then
    passed = passed + 1
  elseif outcome == 'unreadable' then
    passed = passed + 1
    unreadable = unreadable + 1
  else
    redis.call('LREM', queue, 1, job)
    if outcome == 'duplicate' then duplicates = duplicates + 1 else claimed[#claimed + 1] = outcome end
  end
end
return { passed > 0 and 1 or 0, claimed }
