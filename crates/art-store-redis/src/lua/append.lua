-- Stores the appends that have waited together.

-- Lua can unpack only so many values.
local RECORDS_AT_ONCE = 1000

---@class Append
---@field thread string
---@field before string the summary that it expects, which is empty for a new thread
---@field after string
---@field token string makes a repeat of the same request succeed
---@field retention string
---@field has_waits boolean
---@field parent string empty for a top thread
---@field first integer the place of its first record in ARGV
---@field last integer
---@field had_parent? string|false

---@param at integer where its arguments begin
---@return Append
local function append_at(at)
  local thread, before, after, token, retention, has_waits, parent, count = unpack(ARGV, at, at + 7)
  return {
    thread = thread, before = before, after = after, token = token, retention = retention,
    has_waits = has_waits == '1', parent = parent, first = at + 8, last = at + 7 + count, had_parent = false,
  }
end

---@param append Append
---@return string|false found_instead the thread's summary, if that is not the expected one
local function store(append)
  local head, records = key('head', append.thread), key('records', append.thread)
  local summary, token, parent = unpack(redis.call('HMGET', head, 'summary', 'token', 'parent'))
  append.had_parent = parent
  if token == append.token then return false end
  if (summary or '') ~= append.before then return summary or '' end
  -- The first write decides whether a full server takes the script at all, so it must be one that needs memory.
  redis.call('HSET', head, 'summary', append.after, 'token', append.token)
  if append.before == '' then redis.call('DEL', records) end
  for from = append.first, append.last, RECORDS_AT_ONCE do
    redis.call('RPUSH', records, unpack(ARGV, from, math.min(from + RECORDS_AT_ONCE - 1, append.last)))
  end
  return false
end

---@param append Append
local function set_lifetime(append)
  local deadline = deadline_after(append.retention)
  if append.parent ~= '' and redis.call('EXISTS', key('head', append.parent)) == 1 then
    return tie_to_parent(append.thread, append.parent, deadline)
  end
  if append.had_parent then redis.call('HDEL', key('head', append.thread), 'parent') end
  expire(append.thread, not append.has_waits and deadline or nil)
end

--- Takes the appends in ARGV[3..].
---@return (string|false)[] found_instead for each of them
local function append_all()
  local replies, stored, places, threads, summaries = {}, {}, {}, {}, {}
  local at, has_lifetimes = 3, redis.call('EXISTS', by_expiry) == 1
  while at <= #ARGV do
    local append = append_at(at)
    local found_instead = store(append)
    replies[#replies + 1] = found_instead
    if not found_instead then
      -- A repeat can come together with its thread's next append, and then the later one is indexed.
      local place = places[append.thread] or #stored + 1
      places[append.thread] = place
      stored[place] = append
      threads[place] = append.thread
      summaries[place] = append.after
      has_lifetimes = has_lifetimes or append.retention ~= '0' or append.parent ~= '' or append.had_parent
    end
    at = append.last + 1
  end
  if #stored == 0 then return replies end
  note_appends(threads, summaries)
  if has_lifetimes then
    for _, append in ipairs(stored) do set_lifetime(append) end
    prune()
  end
  return replies
end

