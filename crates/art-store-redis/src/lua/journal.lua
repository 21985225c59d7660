-- The journal's operations, each one atomic. ARGV holds the key prefix, the operation's name and its arguments.

local PRUNE_BATCH = 200
-- Deeper than any team. It ends the walk up through records whose parents form a circle.
local MOST_DEPTH = 64

---@return integer milliseconds
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param retention string milliseconds; '0' keeps a thread for good
---@return integer? deadline
local function deadline_after(retention)
  if retention ~= '0' then return now() + tonumber(retention) end
end

---@param thread string
---@param deadline integer? without one, the thread stays
local function expire(thread, deadline)
  if not deadline then
    if redis.call('ZREM', by_expiry, thread) == 0 then return end
    redis.call('PERSIST', key('head', thread))
    redis.call('PERSIST', key('records', thread))
    return
  end
  local moment = string.format('%.0f', deadline)
  redis.call('PEXPIREAT', key('head', thread), moment)
  redis.call('PEXPIREAT', key('records', thread), moment)
  redis.call('ZADD', by_expiry, moment, thread)
end

---@param thread string
---@return string|false parent
local function parent_of(thread)
  return redis.call('HGET', key('head', thread), 'parent')
end

--- Deletes a thread. Its children, which have had no deadline of their own, get this one.
---@param thread string
---@param deadline integer?
---@return integer existed
local function delete(thread, deadline)
  for _, child in ipairs(redis.call('SMEMBERS', key('children', thread))) do
    if parent_of(child) == thread then
      redis.call('HDEL', key('head', child), 'parent')
      expire(child, deadline)
    end
  end
  unindex(thread)
  redis.call('ZREM', by_order, thread)
  redis.call('ZREM', by_expiry, thread)
  redis.call('UNLINK', key('records', thread), key('children', thread))
  return redis.call('DEL', key('head', thread))
end

--- Takes expired threads out of the indexes, which makes their children expire.
---@return boolean more
local function prune()
  local moment = now()
  local expired = redis.call('ZRANGEBYSCORE', by_expiry, 0, moment, 'LIMIT', 0, PRUNE_BATCH)
  for _, thread in ipairs(expired) do delete(thread, moment) end
  return #expired > 0 and redis.call('ZCOUNT', by_expiry, 0, moment) > 0
end

--- Keeps a child for as long as its parent, and puts off the deadline of its top thread, if that has one.
---@param child string
---@param parent string
---@param deadline integer?
local function tie_to_parent(child, parent, deadline)
  redis.call('HSET', key('head', child), 'parent', parent)
  redis.call('SADD', key('children', parent), child)
  expire(child, nil)
  local top = parent
  for _ = 1, MOST_DEPTH do
    local above = parent_of(top)
    if not above then break end
    top = above
  end
  if deadline and redis.call('ZSCORE', by_expiry, top) then expire(top, deadline) end
end

---@type table<string, fun(thread: string, ...: string): any>
local operations = {}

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

-- Appends ARGV[10..] if the summary is `before`, and otherwise returns the one that it has found. The token makes a
-- repeat of the same request succeed.
function operations.append(thread, before, after, token, retention, has_waits, parent)
  local head = redis.call('HMGET', key('head', thread), 'summary', 'token', 'parent')
  local summary, last_token, has_parent = head[1] or '', head[2], head[3]
  if last_token == token then return false end
  if summary ~= before then return summary end
  -- The first write decides whether a full server takes the script at all, so it must be one that needs memory.
  redis.call('HSET', key('head', thread), 'summary', after, 'token', token)
  if before == '' then redis.call('DEL', key('records', thread)) end
  for at = 10, #ARGV do redis.call('RPUSH', key('records', thread), ARGV[at]) end
  note_append(thread, after)
  -- Most appends end here: nothing expires, and no thread is tied to another.
  if retention == '0' and parent == '' and not has_parent and redis.call('EXISTS', by_expiry) == 0 then return false end
  if parent ~= '' and redis.call('EXISTS', key('head', parent)) == 1 then
    tie_to_parent(thread, parent, deadline_after(retention))
  else
    if has_parent then redis.call('HDEL', key('head', thread), 'parent') end
    expire(thread, has_waits == '0' and deadline_after(retention) or nil)
  end
  prune()
  return false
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

return operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7], ARGV[8], ARGV[9])
