std = "lua54"
max_line_length = 110
codes = true

ignore = {
    "211/_.*", -- a <close> variable is there for its end, and is named with a leading underscore
    "212/self",
}

-- Definitions for editors are signatures without bodies.
files["lua/**/meta"] = { unused_args = false }
files["lua/**/types"] = { unused_args = false }
