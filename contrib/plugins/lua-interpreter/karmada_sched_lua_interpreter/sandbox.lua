-- Builds all that a script can see, and returns the function that runs the script there.
--
-- A script gets globals of its own, filled from lists of what is allowed. It cannot reach this
-- file's globals, nor `host`, which holds Python functions.
--
-- The memory limit is lifted whenever Python has control, since lupa may crash if Lua runs out of
-- memory under it.

local host = ...

local MEMORY_ERROR = "not enough memory"
local LONGEST_STRING = 1000000
local STRING_TOO_LONG = "string functions take at most " .. LONGEST_STRING .. " bytes"
local CHUNK_NAME = "=script"
local FRAMES_TO_SEARCH = 20

-- Limits

-- Once either is set, no pcall lets the script go on.
local out_of_memory = false
local stop_reason = nil

local function unless_stopped(ok, ...)
  if not ok and ... == MEMORY_ERROR then
    out_of_memory = true
  end
  if out_of_memory or stop_reason then
    error(stop_reason or MEMORY_ERROR, 0)
  end
  return ok, ...
end

local function check_length(text)
  if type(text) == "string" and #text > LONGEST_STRING then
    error(STRING_TOO_LONG, 0)
  end
end

-- Libraries

local function words(text)
  return string.gmatch(text, "%S+")
end

local function pick(library, names)
  local picked = {}
  for name in words(names) do
    picked[name] = library[name]
  end
  return picked
end

local function forbid(library, prefix, names)
  for name in words(names) do
    library[name] = function()
      error(prefix .. name .. " is not allowed in Karmada's scripts", 0)
    end
  end
end

local function with_length_check(name)
  local original = string[name]
  -- Lua would blame this file for a wrong argument, and not know the function's name.
  local function finish(ok, ...)
    if not ok then
      error((string.gsub(..., "'%?'", "'" .. name .. "'")), 0)
    end
    return ...
  end
  return function(...)
    local text, pattern = ...
    check_length(text)
    if name ~= "format" then
      check_length(pattern)
    end
    return finish(unless_stopped(pcall(original, ...)))
  end
end

local function string_library()
  local library = {}
  for name in words("byte char find format gmatch len lower match reverse sub upper") do
    library[name] = with_length_check(name)
  end
  library.gfind = library.gmatch
  forbid(library, "string.", "dump gsub rep")
  return library
end

local function kube_library()
  local library = {}
  for name in words("accuratePodRequirements getPodDependencies getResourceQuantity resourceAdd") do
    library[name] = function(...)
      local arguments = { count = select("#", ...), ... }
      host.lift_memory_limit()
      local outcome, content = host.call_kube(name, arguments)
      host.limit_memory()
      if outcome == "stopped" then
        stop_reason = content
      end
      if outcome ~= "returned" then
        error(content, 0)
      end
      return content
    end
  end
  return library
end

local function script_globals()
  local globals = pick(_G, "_VERSION assert error ipairs next pairs select tonumber tostring type unpack")
  forbid(globals, "", [[collectgarbage dofile getfenv getmetatable load loadfile loadstring module
    newproxy rawequal rawget rawset setfenv setmetatable]])
  local modules = {
    _G = globals,
    math = pick(math, [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp
      log log10 max min modf pi pow rad random randomseed sin sinh sqrt tan tanh]]),
    os = pick(os, "date time"),
    string = string_library(),
    table = pick(table, "concat getn insert maxn remove sort"),
  }
  modules.math.mod = math.fmod
  for name, library in pairs(modules) do
    globals[name] = library
  end
  modules.kube = kube_library() -- it is no global: a script must require it

  function globals.require(name)
    return modules[name] or error("module '" .. tostring(name) .. "' not found", 0)
  end
  function globals.pcall(...)
    return unless_stopped(pcall(...))
  end
  function globals.xpcall(...)
    return unless_stopped(xpcall(...))
  end
  function globals.print() end -- standard output carries the worker's messages
  return globals
end

-- Errors

local function current_line()
  for level = 1, FRAMES_TO_SEARCH do
    local frame = debug.getinfo(level, "Sl")
    if frame and frame.source == CHUNK_NAME then
      return frame.currentline
    end
  end
end

local function with_line(problem)
  if problem == MEMORY_ERROR then
    return problem
  elseif type(problem) ~= "string" and type(problem) ~= "number" then
    problem = "the script raised a " .. type(problem) .. " value"
  end
  local line, text = string.match(problem, "^script:(%d+): (.*)")
  if not line then
    line, text = current_line(), string.match(problem, "^%[string .-%]:%d+: (.*)") or problem
  end
  return (line and "line " .. line .. ": " or "") .. text
end

local function is_about_a_limit(problem)
  return string.find(problem, STRING_TOO_LONG, 1, true) or string.find(problem, "stack overflow$")
end

-- Running

local function call(globals, source, function_name, object)
  -- Lua does not check precompiled code, which could so read and write any memory.
  if string.sub(source, 1, 1) == "\27" then
    error("precompiled scripts are not allowed", 0)
  end
  local chunk, problem = loadstring(source, CHUNK_NAME)
  if not chunk then
    error(problem, 0)
  end
  setfenv(chunk, globals)()
  if type(globals[function_name]) ~= "function" then
    error("the script defines no global function " .. function_name, 0)
  end
  return { globals[function_name](object) }
end

-- Gives "returned" and a list of results, "failed" or "stopped" and a message, or "out of memory".
return function(source, function_name, object)
  local globals = script_globals()
  getmetatable("").__index = globals.string -- or else ("x"):rep(9) would reach the real library
  math.randomseed(1) -- the generator belongs to the process, and outlives this runtime

  local ok, content = xpcall(function()
    host.limit_memory()
    return call(globals, source, function_name, object)
  end, with_line)
  host.lift_memory_limit()

  if out_of_memory or content == MEMORY_ERROR then
    return "out of memory", nil
  elseif ok then
    return "returned", content
  elseif stop_reason or is_about_a_limit(content) then
    return "stopped", stop_reason or content
  end
  return "failed", content
end
