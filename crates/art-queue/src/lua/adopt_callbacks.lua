-- Claims callbacks that no worker has: those of dead workers, and of jobs that a client canceled.
-- Returns {job id, URL, result} for each.

---@type integer, integer
local first_ticket, wanted = tonumber(ARGV[3]), tonumber(ARGV[4])

undo_claims(first_ticket, wanted)
local adopted = {}
for _, owed in ipairs(redis.call('LPOP', key('queue:callbacks'), wanted) or {}) do
  local callback = cjson.decode(owed)
  -- News of a suspension must not arrive after the news of what followed it.
  if not callback.is_suspension or redis.call('GET', key('result', callback.id)) == callback.result then
    hold_callback(first_ticket + #adopted, owed)
    adopted[#adopted + 1] = { callback.id, callback.url, callback.result }
  end
end
-- A claim is recovered only if its holder has a lease.
if #adopted > 0 then redis.call('ZADD', leases, now() + ARGV[5], holder) end
return adopted
