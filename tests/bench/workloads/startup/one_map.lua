local pool = require "pool"

assert(pool.map({ -1 }, math.abs)[1] == 1)
