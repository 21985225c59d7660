-- Puts the suspended run of a thread back on the queue, and says whether there was one.

---@type string
local thread = ARGV[2]

local id = redis.call('GET', key('run:parked', thread))
if id and wake(id) then return 1 end
-- Its worker may be just about to park it, and looks for this note when it does.
redis.call('SET', key('run:decided', thread), 1, 'EX', HOUR)
return 0
