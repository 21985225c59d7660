-- A queue, and what is known of the jobs at its head that a worker has passed over.
--
-- Those jobs stay in their list, where Savant's hub and worker expect them. A second list has a label for each, which
-- says what it waits for, so nobody reads the job again before its turn. Other programs change the queue and not the
-- labels. The seal, a fingerprint of the last labelled job, shows that, and the labels are then made anew.

---@class Queue
---@field jobs string the key of the list of jobs
---@field labels string the key of the list of labels
---@field counts string the key of a hash of how often each label occurs
---@field seal string the key of the seal
---@field labelled integer how many jobs have a label

--- The label of a job that is to be read at the next claim.
local UNREAD = 'unread'

---@param name string
---@return Queue
local function open_queue(name)
  local jobs, labels = key('queue', name), key('backlog', name, 'labels')
  -- A blocking move leaves its job in a list that all workers share, so that a death just then loses nothing.
  while redis.call('LMOVE', jobs .. ':taken', jobs, 'RIGHT', 'LEFT') do end
  local counts, seal = key('backlog', name, 'counts'), key('backlog', name, 'seal')
  return { jobs = jobs, labels = labels, counts = counts, seal = seal, labelled = redis.call('LLEN', labels) }
end

---@param job string
---@return string
local function fingerprint(job)
  return redis.sha1hex(string.sub(job, 1, 4096) .. #job .. string.sub(job, -4096))
end

---@param queue Queue
local function check_seal(queue)
  if queue.labelled == 0 then return end
  local last = redis.call('LINDEX', queue.jobs, queue.labelled - 1)
  if last and fingerprint(last) == redis.call('GET', queue.seal) then return end
  redis.call('UNLINK', queue.labels, queue.counts, queue.seal)
  queue.labelled = 0
end

---@param queue Queue
---@param label string
---@param change integer
local function count_label(queue, label, change)
  if redis.call('HINCRBY', queue.counts, label, change) <= 0 then redis.call('HDEL', queue.counts, label) end
end

--- Labels the first job that has no label, or relabels an earlier one.
---@param queue Queue
---@param index integer
---@param job string
---@param label string
local function set_label(queue, index, job, label)
  if index < queue.labelled then
    count_label(queue, redis.call('LINDEX', queue.labels, index), -1)
    redis.call('LSET', queue.labels, index, label)
  else
    queue.labelled = redis.call('RPUSH', queue.labels, label)
    redis.call('SET', queue.seal, fingerprint(job))
  end
  count_label(queue, label, 1)
end

---@param list string
---@param index integer
local function remove_item(list, index)
  if index == 0 then return redis.call('LTRIM', list, 1, -1) end
  local gap, from_nearer_end = '\0removed', index * 2 < redis.call('LLEN', list) and 1 or -1
  redis.call('LSET', list, index, gap)
  redis.call('LREM', list, from_nearer_end, gap)
end

---@param queue Queue
---@param index integer
local function remove_job(queue, index)
  remove_item(queue.jobs, index)
  if index >= queue.labelled then return end
  count_label(queue, redis.call('LINDEX', queue.labels, index), -1)
  remove_item(queue.labels, index)
  queue.labelled = queue.labelled - 1
  if queue.labelled == 0 then
    redis.call('DEL', queue.seal)
  elseif index == queue.labelled then
    redis.call('SET', queue.seal, fingerprint(redis.call('LINDEX', queue.jobs, index - 1)))
  end
end

---@param name string the queue's
---@param job string
local function push_first(name, job)
  local queue = open_queue(name)
  redis.call('LPUSH', queue.jobs, job)
  if queue.labelled == 0 then return end
  redis.call('LPUSH', queue.labels, UNREAD)
  count_label(queue, UNREAD, 1)
end

