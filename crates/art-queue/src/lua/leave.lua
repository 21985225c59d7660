-- Gives back all of a worker's claims, without counting an attempt, and takes it off the register.

for _, ticket in ipairs(tickets_of(holder)) do give_back(holder, ticket, note_of(holder, ticket)) end
local worker = worker_of(holder)
redis.call('ZREM', leases, holder)
redis.call('SREM', key('workers:registry'), worker)
redis.call('DEL', key('workers:heartbeat', worker), key('workers:last_seen', worker), key('claims', holder, 'stored'))
