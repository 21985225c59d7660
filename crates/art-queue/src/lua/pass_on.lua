-- Puts a claimed job that this worker cannot do last in its queue, and has the worker pass over it for a while.

---@type string
local ticket = ARGV[3]
local PASS_OVER_SECS = 60

local note = note_of(holder, ticket)
if not note then return end
redis.call('RPUSH', key('queue', note.queue), redis.call('HGET', key('claims', holder, 'jobs'), ticket))
redis.call('SET', key('job:unreadable', holder, note.digest), 1, 'EX', PASS_OVER_SECS)
drop_claim(holder, ticket, note)
