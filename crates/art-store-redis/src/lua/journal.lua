-- The journal's operations, each one atomic. ARGV holds the key prefix, the operation's name and its arguments.

---@type table<string, fun(thread: string, ...: string): any>
local operations = { append = append_all }

function operations.delete(thread, retention)
  return delete(thread, deadline_after(retention))
end

function operations.summary(thread)
  return redis.call('HGET', key('head', thread), 'summary')
end

function operations.read(thread, first, last)
  return redis.call('LRANGE', key('records', thread), first, last)
end

-- A snapshot is a field of the head, so it expires with its thread, and the first release deletes it too.
function operations.save_snapshot(thread, snapshot)
  if redis.call('EXISTS', key('head', thread)) == 1 then redis.call('HSET', key('head', thread), 'snapshot', snapshot) end
end

function operations.snapshot(thread)
  return redis.call('HGET', key('head', thread), 'snapshot')
end

-- Lists from the smallest of the indexes ARGV[6..], or with none from all threads. Returns the place at which the next
-- page begins and the summaries, or false if it has tidied up instead.
function operations.list(from, skip, count)
  local names = { unpack(ARGV, 6) }
  if prune() or #names > 0 and catch_up() then return false end
  local source = smallest_index(names)
  local page = redis.call('ZRANGE', source, from, 0, 'BYSCORE', 'REV', 'LIMIT', skip, count, 'WITHSCORES')
  local summaries, has_tidied = {}, false
  for at = 1, #page, 2 do
    local summary = operations.summary(page[at])
    if not summary and source ~= by_order then
      unindex(page[at])
      redis.call('ZREM', source, page[at])
      has_tidied = true
    end
    summaries[#summaries + 1] = summary
  end
  return not has_tidied and { '(' .. (page[#page] or 0), summaries }
end

-- Returns the threads that are due by `moment`, or false if it has tidied up instead.
function operations.due(moment)
  if prune() or catch_up() then return false end
  return redis.call('ZRANGEBYSCORE', by_due, 0, moment)
end

-- Returns {order, summary} for each of the threads ARGV[3..] that exists.
function operations.summaries()
  local found = {}
  for at = 3, #ARGV do
    local order, summary = redis.call('ZSCORE', by_order, ARGV[at]), operations.summary(ARGV[at])
    if order and summary then found[#found + 1] = { order, summary } else unindex(ARGV[at]) end
  end
  return found
end

function operations.is_claimed(thread)
  return redis.call('EXISTS', key('claim', thread))
end

-- Takes or renews a claim. One that has lapsed goes back to its holder for `grace`, once: the holder may be alive, and
-- kept from renewing only by an outage that has just ended.
function operations.claim(thread, token, ttl, grace, memory)
  local claim, holder = unpack(redis.call('MGET', key('claim', thread), key('holder', thread)))
  if claim and claim ~= token then return 'busy' end
  if not claim and holder and holder ~= token then
    redis.call('SET', key('claim', thread), holder, 'PX', grace)
    redis.call('DEL', key('holder', thread))
    return 'lapsed'
  end
  redis.call('SET', key('claim', thread), token, 'PX', ttl)
  redis.call('SET', key('holder', thread), token, 'PX', memory)
  return 'held'
end

function operations.release(thread, token)
  for _, part in ipairs({ 'claim', 'holder' }) do
    if redis.call('GET', key(part, thread)) == token then redis.call('DEL', key(part, thread)) end
  end
end

return operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7])
