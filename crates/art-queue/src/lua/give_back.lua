-- Puts a claimed job first in its queue, without counting an attempt.

---@type string
local ticket = ARGV[3]

local note = note_of(holder, ticket)
if note then give_back(holder, ticket, note) end
