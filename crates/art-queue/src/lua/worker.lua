-- Precedes a worker's scripts. ARGV[2] is the holder: the worker's id, `#`, and a word that no other process has.

---@type string
local holder = ARGV[2]

---@param ticket string|integer
---@param job string
---@param note Note
local function put_claim(ticket, job, note)
  redis.call('HSET', key('claims', holder, 'jobs'), ticket, job)
  redis.call('HSET', key('claims', holder, 'notes'), ticket, cjson.encode(note))
end

--- Holds a callback that is owed, as a job of the queue `callbacks`.
---@param ticket string|integer
---@param callback string
local function hold_callback(ticket, callback)
  put_claim(ticket, callback, { id = '', queue = 'callbacks', digest = '', spared = true })
end

--- A repeat of a request whose reply was lost first undoes that request.
---@param first_ticket integer
---@param count integer
local function undo_claims(first_ticket, count)
  if not note_of(holder, first_ticket) then return end
  for ticket = first_ticket + count - 1, first_ticket, -1 do
    local note = note_of(holder, ticket)
    if note then give_back(holder, ticket, note) end
  end
end

