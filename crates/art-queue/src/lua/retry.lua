-- Queues a job again, and notes that on the first try. Returns the id of the retry, which with `only_once` is the earlier
-- one if there is one.

---@type string, string, string, string, boolean
local id, new_id, queue_name, job, only_once = ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6] == '1'
-- A job stays in its log for longer than its copy is kept.
local NOTE_TTL = 7 * 24 * HOUR

local earlier = redis.call('GET', key('job:retried', id))
if earlier == new_id or earlier and only_once then return earlier end
redis.call('SET', key('job:meta', new_id), job, 'EX', HOUR)
redis.call('RPUSH', key('queue', queue_name), job)
redis.call('SET', key('job:retried', id), new_id, 'EX', NOTE_TTL)
return new_id
