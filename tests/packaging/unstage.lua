-- Removes what stage.lua has made.
local outside = require "outside"

outside.run { "rm", "-r", outside.stage(), outside.stage_link }
