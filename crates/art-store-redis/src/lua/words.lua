-- The index of words. ARGV holds the key prefix, the operation's name and its arguments.
--
-- It is no part of the format, and no append touches it. Each thread in it has a slot, which is a small number. Each
-- bucket of trigrams is a bitmap, in which the bit of a slot says that its thread has one of those trigrams.

-- Hashes from thread to slot, from slot to thread, and from thread to its buckets, at two bytes each.
local slots, owners, buckets = prefix .. 'words:slots', prefix .. 'words:owners', prefix .. 'words:buckets'
-- The lowest is used again first, which keeps the bitmaps short.
local free_slots = prefix .. 'words:free'
local SAMPLE = 100

---@param packed string buckets at two bytes each
---@param at integer
---@return string key
local function bitmap_at(packed, at)
  return prefix .. string.format('words:bitmap:%02x%02x', packed:byte(at, at + 1))
end

---@param thread string
---@return string slot
local function give_slot(thread)
  local slot = redis.call('ZRANGE', free_slots, 0, 0)[1] or tostring(redis.call('HLEN', slots))
  redis.call('HSET', slots, thread, slot)
  redis.call('HSET', owners, slot, thread)
  redis.call('ZREM', free_slots, slot)
  return slot
end

---@param thread string
---@return integer bits that were cleared
local function forget(thread)
  local slot, packed = redis.call('HGET', slots, thread), redis.call('HGET', buckets, thread) or ''
  for at = 1, #packed, 2 do
    local bitmap = bitmap_at(packed, at)
    redis.call('SETBIT', bitmap, slot, '0')
    if redis.call('BITPOS', bitmap, '1') == -1 then redis.call('DEL', bitmap) end
  end
  redis.call('HDEL', slots, thread)
  redis.call('HDEL', owners, slot)
  redis.call('HDEL', buckets, thread)
  if redis.call('EXISTS', slots) == 1 then redis.call('ZADD', free_slots, slot, slot) else redis.call('DEL', free_slots) end
  return #packed / 2
end

---@type table<string, fun(): any>
local operations = {}

-- ARGV[3..] has a thread and its buckets by turns. It only adds, so processes that catch up at once cannot undo each
-- other's work.
function operations.add()
  for argument = 3, #ARGV, 2 do
    local thread, packed = ARGV[argument], ARGV[argument + 1]
    local slot = redis.call('HGET', slots, thread) or give_slot(thread)
    local all = { redis.call('HGET', buckets, thread) or '' }
    for at = 1, #packed, 2 do
      if redis.call('SETBIT', bitmap_at(packed, at), slot, '1') == 0 then all[#all + 1] = packed:sub(at, at + 1) end
    end
    if #all > 1 then redis.call('HSET', buckets, thread, table.concat(all)) end
  end
end

-- Forgets the threads of a random sample that are gone, until it has cleared ARGV[3] bits. Says whether there were any.
-- Nobody need tell the index of a deletion, so one by Redis itself or by the first release is found too.
function operations.sweep()
  local threads, heads, allowance = redis.call('HRANDFIELD', slots, SAMPLE), {}, tonumber(ARGV[3])
  for at, thread in ipairs(threads) do heads[at] = key('head', thread) end
  if #heads == 0 or redis.call('EXISTS', unpack(heads)) == #heads then return false end
  for at, thread in ipairs(threads) do
    if allowance > 0 and redis.call('EXISTS', heads[at]) == 0 then allowance = allowance - forget(thread) end
  end
  return true
end

-- Returns the bitmaps of the buckets ARGV[3].
function operations.bitmaps()
  local keys = {}
  for at = 1, #ARGV[3], 2 do keys[#keys + 1] = bitmap_at(ARGV[3], at) end
  return redis.call('MGET', unpack(keys))
end

--- The next two operations keep to the smallest of the indexes that ARGV[3] names in JSON.
---@return string? key unless it has brought the indexes up to date instead
local function source()
  local names = cjson.decode(ARGV[3])
  if #names == 0 or not catch_up() then return smallest_index(names) end
end

-- Returns the place at which the next page begins, and {thread, slot} for ARGV[5] threads back from the order ARGV[4].
function operations.walk()
  local set = source()
  if not set then return false end
  local page = redis.call('ZRANGE', set, ARGV[4], 0, 'BYSCORE', 'REV', 'LIMIT', 0, ARGV[5], 'WITHSCORES')
  local threads, found = {}, {}
  for at = 1, #page / 2 do threads[at] = page[2 * at - 1] end
  if #threads > 0 then
    for at, slot in ipairs(redis.call('HMGET', slots, unpack(threads))) do found[at] = { threads[at], slot } end
  end
  return { '(' .. (page[#page] or 0), found }
end

-- Returns {order, thread} for the slots ARGV[4..].
function operations.rank()
  local set = source()
  if not set then return false end
  local threads, found = redis.call('HMGET', owners, unpack(ARGV, 4)), {}
  for at, thread in ipairs(threads) do threads[at] = thread or '' end
  for at, order in ipairs(redis.call('ZMSCORE', set, unpack(threads))) do
    if order then found[#found + 1] = { order, threads[at] } end
  end
  return found
end

---@param words string|false
---@param wanted string with spaces between them
---@return boolean
local function has_all(words, wanted)
  for word in wanted:gmatch('[^ ]+') do
    if not words or not words:find(word, 1, true) then return false end
  end
  return true
end

-- Returns the summaries of those of the threads ARGV[4..] that have the words ARGV[3].
function operations.matching()
  local found = {}
  for at = 4, #ARGV do
    local summary, words = unpack(redis.call('HMGET', key('head', ARGV[at]), 'summary', 'words'))
    if summary and has_all(words, ARGV[3]) then found[#found + 1] = summary end
  end
  return found
end

return operations[ARGV[2]]()
