-- The names of the keys. ARGV[1] is their prefix.

---@type string
local prefix = ARGV[1]
-- Thread ids, by the order of their last append and by the time at which they expire.
local by_order, by_expiry = prefix .. 'threads:order', prefix .. 'threads:expiry'
local appends = prefix .. 'threads:appends'

---@param part 'head'|'records'|'children'|'claim'|'holder'
---@param thread string
---@return string
local function key(part, thread)
  return prefix .. 'thread:' .. part .. ':' .. thread
end

