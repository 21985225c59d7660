-- Claims.
--
-- A holder's claims are two hashes by ticket number: `claims:HOLDER:jobs` has each job and `claims:HOLDER:notes` its
-- Note. Whoever finds a ticket missing has lost the job, and can no longer store its result.

---@class Note
---@field id string empty if the job has none
---@field queue string
---@field digest string
---@field spared boolean it waits for its last attempt, so its holder's death is not its fault

-- The times at which leases end, by holder; and how many holders have died with a job, by its digest.
local leases, deaths = key('workers:leases'), key('jobs:deaths')

---@param owner string a holder
---@return string
local function worker_of(owner)
  return (string.match(owner, '^(.*)#'))
end

---@param owner string
---@param ticket string|integer
---@return Note|nil
local function note_of(owner, ticket)
  local note = redis.call('HGET', key('claims', owner, 'notes'), ticket)
  return note and cjson.decode(note) or nil
end

---@param owner string
---@param ticket string|integer
---@param note Note
local function drop_claim(owner, ticket, note)
  redis.call('HDEL', key('claims', owner, 'jobs'), ticket)
  redis.call('HDEL', key('claims', owner, 'notes'), ticket)
  if note.id == '' then return end
  redis.call('SREM', key('jobs:running'), note.id)
  redis.call('DEL', key('job:worker', note.id), key('job:seen', note.id))
end

--- Puts a claimed job first in its queue.
---@param owner string
---@param ticket string|integer
---@param note Note
local function give_back(owner, ticket, note)
  local job = redis.call('HGET', key('claims', owner, 'jobs'), ticket)
  if job then push_first(note.queue, job) end
  drop_claim(owner, ticket, note)
end

--- Newest first, so that giving them back in turn restores their order.
---@param owner string
---@return string[]
local function tickets_of(owner)
  local tickets = redis.call('HKEYS', key('claims', owner, 'notes'))
  table.sort(tickets, function(a, b) return tonumber(a) > tonumber(b) end)
  return tickets
end

--- A callback that is owed. It has its own copy of the result, which it may outlive.
---@param id string
---@param url string
---@param result string
---@param is_suspension boolean
---@return string
local function callback_of(id, url, result, is_suspension)
  return cjson.encode({ id = id, url = url, result = result, is_suspension = is_suspension })
end

