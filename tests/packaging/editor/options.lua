-- A user's module that has the name of one of our internal files.
return { width = 3 }
