-- The journal's operations, each one atomic. ARGV holds the key prefix, the operation's name and its arguments.

---@type string
local prefix = ARGV[1]
-- Thread ids, by the order of their last append and by the time at which they expire.
local by_order, by_expiry = prefix .. 'threads:order', prefix .. 'threads:expiry'
local PRUNE_BATCH = 200

---@param part 'head'|'records'|'claim'
---@param thread string
---@return string
local function key(part, thread)
  return prefix .. 'thread:' .. part .. ':' .. thread
end

---@return integer milliseconds
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param thread string
---@return integer existed
local function delete(thread)
  redis.call('ZREM', by_order, thread)
  redis.call('ZREM', by_expiry, thread)
  redis.call('UNLINK', key('records', thread))
  return redis.call('DEL', key('head', thread))
end

--- Takes expired threads out of the indexes.
---@return boolean more
local function prune()
  local expired = redis.call('ZRANGEBYSCORE', by_expiry, 0, now(), 'LIMIT', 0, PRUNE_BATCH)
  for _, thread in ipairs(expired) do delete(thread) end
  return #expired == PRUNE_BATCH
end

---@param thread string
---@param retention integer milliseconds; 0 keeps it for good
local function retain(thread, retention)
  if retention == 0 then
    redis.call('PERSIST', key('head', thread))
    redis.call('PERSIST', key('records', thread))
    redis.call('ZREM', by_expiry, thread)
    return
  end
  local deadline = string.format('%.0f', now() + retention)
  redis.call('PEXPIREAT', key('head', thread), deadline)
  redis.call('PEXPIREAT', key('records', thread), deadline)
  redis.call('ZADD', by_expiry, deadline, thread)
end

---@type table<string, fun(thread: string, ...: string): any>
local operations = { delete = delete }

function operations.summary(thread)
  return redis.call('HGET', key('head', thread), 'summary')
end

function operations.read(thread, first, last)
  return redis.call('LRANGE', key('records', thread), first, last)
end

-- Appends ARGV[8..] if the summary is still `before`. The token makes a repeat of the same request succeed.
function operations.append(thread, before, after, token, retention)
  local head = redis.call('HMGET', key('head', thread), 'summary', 'token')
  if head[2] == token then return 1 end
  if (head[1] or '') ~= before then return 0 end
  -- The first write decides whether a full server takes the script at all, so it must be one that needs memory.
  redis.call('HSET', key('head', thread), 'summary', after, 'token', token)
  if before == '' then redis.call('DEL', key('records', thread)) end
  for index = 8, #ARGV do redis.call('RPUSH', key('records', thread), ARGV[index]) end
  redis.call('ZADD', by_order, redis.call('INCR', prefix .. 'threads:appends'), thread)
  retain(thread, tonumber(retention))
  prune()
  return 1
end

-- Returns the place at which the next page begins and the summaries, or false until the pruning is done.
function operations.list(from, skip, count)
  if prune() then return false end
  local page = redis.call('ZRANGE', by_order, from, 0, 'BYSCORE', 'REV', 'LIMIT', skip, count, 'WITHSCORES')
  local summaries = {}
  for index = 1, #page, 2 do summaries[#summaries + 1] = operations.summary(page[index]) end
  return { '(' .. (page[#page] or 0), summaries }
end

-- Takes or renews a claim.
function operations.claim(thread, token, ttl)
  if (redis.call('GET', key('claim', thread)) or token) ~= token then return 0 end
  redis.call('SET', key('claim', thread), token, 'PX', ttl)
  return 1
end

function operations.release(thread, token)
  if redis.call('GET', key('claim', thread)) == token then redis.call('DEL', key('claim', thread)) end
end

return operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7])
