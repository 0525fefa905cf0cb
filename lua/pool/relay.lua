-- The fast lane of a pool without options: a worker whose task has succeeded keeps its slot and runs the
-- next one, for as long as admission would have chosen the same. It does in a few lines what admission,
-- the slots and the workshop would do in turn, at a quarter of the cost.
local core = require "pool.core"
local tasks = require "pool.task"

local carry_on, call, rawget = core.carry_on, tasks.call, rawget

---@param shop pool.Workshop
---@param plan pool.Plan that of its main crew
---@return fun(task: pool.Submission): any, any
return function(shop, plan)
    local backlog, slots, flow, running = shop.backlog, shop.slots, shop.flow, shop.running
    local queue, line, ticket = backlog.order, slots.line, plan.ticket
    return function(task)
        local worker = core.fiber()
        while true do
            local value, err = call(task)
            local following, waiting = queue[queue.head], line.previous.value
            if
                (value == nil and err ~= nil)
                or not following
                or following.backlog ~= backlog
                or (waiting and (waiting ~= ticket or line.next.value ~= ticket))
                or flow.paused
                or slots.used > slots.limit
                or rawget(task, "waiters")
                or not carry_on(following.key)
            then
                return value, err
            end
            task.fn, task.payload, task.backlog = "done", value, false
            task = queue:pop()
            task.backlog, running[worker] = worker, task
            backlog.size, shop.queued = backlog.size - 1, shop.queued - 1
            shop.done, shop.open = shop.done + 1, shop.open - 1
        end
    end
end
