-- Sets a claimed job aside, because its thread has another's open run. If that run is a job's in the same line, that
-- job goes first. Otherwise nothing will tell of the run's end, so a heartbeat calls this job again.

---@type string, string, string
local ticket, thread, other = ARGV[3], ARGV[4], ARGV[5]
local CALL_AGAIN_MS = 2000

local note = note_of(holder, ticket)
if not note then return end
if redis.call('SISMEMBER', key('jobs:cancel:requested'), note.id) == 1 then return give_back(holder, ticket, note) end
enter_line('LPUSH', thread, note.id, redis.call('HGET', key('claims', holder, 'jobs'), ticket))
set_aside(note.id)
drop_claim(holder, ticket, note)
redis.call('ZADD', lines, now() + CALL_AGAIN_MS, thread)
if redis.call('LREM', key('line', thread), 1, other) == 1 then
  redis.call('LPUSH', key('line', thread), other)
  call_next(thread)
end
