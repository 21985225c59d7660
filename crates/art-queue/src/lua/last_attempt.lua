-- Notes that a job's last attempt begins, so that its holder's death now counts against it.

---@type string
local ticket = ARGV[3]

local note = note_of(holder, ticket)
if not note then return end
note.spared = false
redis.call('HSET', key('claims', holder, 'notes'), ticket, cjson.encode(note))
