-- Precedes an answer to a thread's suspended run. From here on the answer alone is enough to wake the job.

---@type string
local thread = ARGV[2]

local id = redis.call('GET', key('run:parked', thread))
if id then recheck_soon(id) end
