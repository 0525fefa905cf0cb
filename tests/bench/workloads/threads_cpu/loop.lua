local work = dofile((arg[0]:gsub("[^/]*$", "work.lua", 1)))

local last, sizes, first = math.tointeger(arg[1]), arg[2], math.tointeger(arg[3] or 1)

local total = 0
for item = first, last do
    total = total + work.compute(item, sizes)
end
print(total)
