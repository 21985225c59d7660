-- Compares a worker's claims with the tickets that it works on, which are ARGV[4..].
-- A claim that it does not know of goes back to the queue: a reply was lost, or Redis restarted from older data.
-- Returns the tickets that it has lost, and those that are to be canceled.

---@type integer tickets from this one on may be on their way to the worker
local unsettled = tonumber(ARGV[3])

local known, lost, canceled = {}, {}, {}
for index = 4, #ARGV do
  local ticket = ARGV[index]
  local note = note_of(holder, ticket)
  known[ticket] = true
  if not note then
    lost[#lost + 1] = ticket
  elseif note.id ~= '' then
    if redis.call('SISMEMBER', key('jobs:cancel:requested'), note.id) == 1 then canceled[#canceled + 1] = ticket end
  end
end
for _, ticket in ipairs(tickets_of(holder)) do
  if not known[ticket] and tonumber(ticket) < unsettled then give_back(holder, ticket, note_of(holder, ticket)) end
end
return { lost, canceled }
