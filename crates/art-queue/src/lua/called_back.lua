-- Ends the claim on a callback that was delivered or given up.

---@type string
local ticket = ARGV[3]

local note = note_of(holder, ticket)
if note then drop_claim(holder, ticket, note) end
