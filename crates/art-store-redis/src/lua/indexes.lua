-- Indexes of threads by status, agent, user and parent, and by the time at which they are due.
--
-- They are no part of the format. The first release appends and deletes without them, so a listing first catches up
-- with its appends, and drops the threads that it finds gone.

local by_due = prefix .. 'threads:due'
-- The indexes that each thread is in; and the append up to which none has been missed.
local memberships, indexed_up_to = prefix .. 'threads:indexes', prefix .. 'threads:indexed'
local INDEXED_FIELDS, CATCH_UP_BATCH = { 'status', 'agent', 'user', 'parent' }, 200

---@param name string a field, a colon and the field's value
---@return string key of a sorted set with the scores of `by_order`
local function index_key(name)
  return prefix .. 'threads:by:' .. name
end

---@param thread string
local function unindex(thread)
  for _, name in ipairs(cjson.decode(redis.call('HGET', memberships, thread) or '[]')) do
    redis.call('ZREM', index_key(name), thread)
  end
  redis.call('HDEL', memberships, thread)
  redis.call('ZREM', by_due, thread)
end

---@param thread string
---@param json string|false its summary
---@param order integer|string
local function index(thread, json, order)
  local is_json, summary = pcall(cjson.decode, json)
  if not is_json or type(summary) ~= 'table' then return unindex(thread) end
  local names = {}
  for _, field in ipairs(INDEXED_FIELDS) do
    if type(summary[field]) == 'string' then names[#names + 1] = field .. ':' .. summary[field] end
  end
  local membership = cjson.encode(names)
  if redis.call('HGET', memberships, thread) ~= membership then
    unindex(thread)
    redis.call('HSET', memberships, thread, membership)
  end
  for _, name in ipairs(names) do redis.call('ZADD', index_key(name), order, thread) end
  -- Mirrors `ThreadSummary::due_at`.
  local due = summary.status == 'running' and 0 or summary.wakes_at
  if type(due) == 'number' and not summary.parent then
    redis.call('ZADD', by_due, due, thread)
  else
    redis.call('ZREM', by_due, thread)
  end
end

---@return integer
local function last_indexed()
  return tonumber(redis.call('GET', indexed_up_to)) or 0
end

--- Makes `thread` the most recently written one, in every index.
---@param thread string
---@param summary string
local function note_append(thread, summary)
  local order = redis.call('INCR', appends)
  redis.call('ZADD', by_order, order, thread)
  index(thread, summary, order)
  if last_indexed() == order - 1 then redis.call('SET', indexed_up_to, order) end
end

---@return boolean more
local function catch_up()
  local from, newest = last_indexed(), tonumber(redis.call('GET', appends)) or 0
  if from >= newest then return false end
  local missed = redis.call('ZRANGEBYSCORE', by_order, from + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, CATCH_UP_BATCH)
  for at = 1, #missed, 2 do
    index(missed[at], redis.call('HGET', key('head', missed[at]), 'summary'), missed[at + 1])
  end
  local more = #missed == 2 * CATCH_UP_BATCH
  redis.call('SET', indexed_up_to, more and missed[#missed] or newest)
  return more
end

---@param names string[]
---@return string key
local function smallest_index(names)
  local smallest, size = by_order, math.huge
  for _, name in ipairs(names) do
    local its_size = redis.call('ZCARD', index_key(name))
    if its_size < size then smallest, size = index_key(name), its_size end
  end
  return smallest
end

