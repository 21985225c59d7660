-- Precedes every script. ARGV[1] is always the key prefix.

---@type string
local prefix = ARGV[1]
local LOG_LENGTH = 100
local HOUR = 3600

---@param ... string|integer
---@return string
local function key(...)
  return prefix .. table.concat({ ... }, ':')
end

--- Redis's clock, so that workers' clocks need not agree.
---@return integer milliseconds
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param list 'completed'|'failed'|'canceled'
---@param entry string
local function log(list, entry)
  redis.call('LPUSH', key('jobs', list), entry)
  redis.call('LTRIM', key('jobs', list), 0, LOG_LENGTH - 1)
end

