-- Deletes threads, and sets when they expire.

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

