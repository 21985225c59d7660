-- The words of threads, and the totals. ARGV holds the key prefix, the operation's name and its arguments.
--
-- They are no part of the format, and no append touches them. A thread's words are a field of its head, so they go
-- with it whether it expires or is deleted, by whichever release.

local mark_key, hours = prefix .. 'threads:digested', prefix .. 'threads:totals'

---@param hour string
---@return string key of a hash of amounts
local function totals_of(hour)
  return hours .. ':' .. hour
end

---@type table<string, fun(): any>
local operations = {}

-- Returns the generation, the mark, and {order, summary, bookmark, words} for ARGV[3] threads from the mark on.
function operations.next_batch()
  local generation, mark = unpack(redis.call('HMGET', mark_key, 'generation', 'order'))
  local page = redis.call('ZRANGEBYSCORE', by_order, mark or 0, '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[3])
  local threads = {}
  for at = 1, #page, 2 do
    local head = redis.call('HMGET', key('head', page[at]), 'summary', 'bookmark', 'words')
    threads[#threads + 1] = { page[at + 1], head[1], head[2] or '', head[3] or '' }
  end
  return { generation or 0, mark or 0, threads }
end

--- Whether the thread is still the one that was read. It may have gone, and even have begun again.
---@param head string
---@param created_at string
---@return boolean
local function is_the_same(head, created_at)
  local summary = redis.call('HGET', head, 'summary')
  return summary and cjson.decode(summary).created_at == tonumber(created_at)
end

-- After the generation, the mark and the number of threads, each thread has four arguments and each amount three.
function operations.store_batch()
  local generation, mark, first_amount = tonumber(ARGV[3]), ARGV[4], 6 + 4 * tonumber(ARGV[5])
  if (tonumber(redis.call('HGET', mark_key, 'generation')) or 0) ~= generation then return 0 end
  redis.call('HSET', mark_key, 'generation', generation + 1, 'order', mark)
  for at = 6, first_amount - 1, 4 do
    local head = key('head', ARGV[at])
    if is_the_same(head, ARGV[at + 1]) then redis.call('HSET', head, 'bookmark', ARGV[at + 2], 'words', ARGV[at + 3]) end
  end
  for at = first_amount, #ARGV, 3 do
    redis.call('ZADD', hours, ARGV[at], ARGV[at])
    redis.call('HINCRBY', totals_of(ARGV[at]), ARGV[at + 1], ARGV[at + 2])
  end
  return 1
end

-- Returns {hour, amounts} for ARGV[4] hours that had work, from the hour ARGV[3] on.
function operations.totals()
  local found = {}
  for at, hour in ipairs(redis.call('ZRANGEBYSCORE', hours, ARGV[3], '+inf', 'LIMIT', 0, ARGV[4])) do
    found[at] = { hour, redis.call('HGETALL', totals_of(hour)) }
  end
  return found
end

return operations[ARGV[2]]()
