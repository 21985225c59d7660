-- Wakes a job whose journal showed an answer, unless it has been woken and suspended again since.

---@type string, integer
local id, next_recheck = ARGV[3], tonumber(ARGV[4])

if tonumber(redis.call('ZSCORE', rechecks, id)) == next_recheck then wake(id) end
