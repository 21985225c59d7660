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

---@param json string|false a thread's summary
---@return string[]? names of its indexes, if the summary can be read
---@return number? due
local function places_of(json)
  local is_json, summary = pcall(cjson.decode, json)
  if not is_json or type(summary) ~= 'table' then return end
  local names = {}
  for _, field in ipairs(INDEXED_FIELDS) do
    if type(summary[field]) == 'string' then names[#names + 1] = field .. ':' .. summary[field] end
  end
  -- Mirrors `ThreadSummary::due_at`.
  local due = summary.status == 'running' and 0 or summary.wakes_at
  return names, type(due) == 'number' and not summary.parent and due or nil
end

--- Puts threads into their indexes, with one command for each index.
---@param threads string[] at least one
---@param summaries (string|false)[]
---@param orders string[]
local function index(threads, summaries, orders)
  local known, additions = redis.call('HMGET', memberships, unpack(threads)), {}
  local function add(set, score, thread)
    local members = additions[set] or {}
    members[#members + 1] = score
    members[#members + 1] = thread
    additions[set] = members
  end
  for at, thread in ipairs(threads) do
    local names, due = places_of(summaries[at])
    local membership = names and cjson.encode(names)
    if membership ~= known[at] then
      unindex(thread)
      if membership then redis.call('HSET', memberships, thread, membership) end
    elseif not due then
      redis.call('ZREM', by_due, thread)
    end
    for _, name in ipairs(names or {}) do add(index_key(name), orders[at], thread) end
    if due then add(by_due, due, thread) end
  end
  for set, members in pairs(additions) do redis.call('ZADD', set, unpack(members)) end
end

---@return integer
local function last_indexed()
  return tonumber(redis.call('GET', indexed_up_to)) or 0
end

--- Makes `threads` the most recently written ones, in every index.
---@param threads string[] at least one
---@param summaries string[]
local function note_appends(threads, summaries)
  local before = redis.call('INCRBY', appends, #threads) - #threads
  local orders, members = {}, {}
  for at, thread in ipairs(threads) do
    orders[at] = string.format('%d', before + at)
    members[2 * at - 1] = orders[at]
    members[2 * at] = thread
  end
  redis.call('ZADD', by_order, unpack(members))
  index(threads, summaries, orders)
  if last_indexed() == before then redis.call('SET', indexed_up_to, orders[#orders]) end
end

---@return boolean more
local function catch_up()
  local from, newest = last_indexed(), tonumber(redis.call('GET', appends)) or 0
  if from >= newest then return false end
  local missed = redis.call('ZRANGEBYSCORE', by_order, from + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, CATCH_UP_BATCH)
  local threads, summaries, orders = {}, {}, {}
  for at = 1, #missed / 2 do
    threads[at] = missed[2 * at - 1]
    orders[at] = missed[2 * at]
    summaries[at] = redis.call('HGET', key('head', threads[at]), 'summary')
  end
  if #threads > 0 then index(threads, summaries, orders) end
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

