"""The Lua scripts of the Redis store. Each updates a key, the index and the watches atomically."""

NAMESPACE = "cuecard:"
COUNTER_KEY = f"{NAMESPACE}last-revision"
INDEX_KEY = "cuecard-index:keys"
"""A sorted set of all keys in lexicographic order."""
EXPIRY_KEY = "cuecard-index:expiry"
"""A sorted set of keys by expiry time, because Redis does not remove them from the index."""
CHANNEL_PREFIX = "cuecard-changes:"
"""The channel of a key is this prefix and the key's kind, which is its text up to a colon."""

_FUNCTIONS = f"""
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

-- The counter orders revisions. The clock only raises it, for a server that restarts empty.
local function next_revision(min_revision)
  local last = math.max(min_revision, redis.call('HGET', '{COUNTER_KEY}', 'last') or 0)
  local revision = string.format('%d', math.max(last + 1, time[1] * 1000000 + time[2]))
  redis.call('HSET', '{COUNTER_KEY}', 'last', revision)
  return revision
end

local function update_index(key)
  local ttl = redis.call('PTTL', key)
  if ttl == -2 then redis.call('ZREM', '{INDEX_KEY}', key)
  else redis.call('ZADD', '{INDEX_KEY}', 0, key) end
  if ttl < 0 then redis.call('ZREM', '{EXPIRY_KEY}', key)
  else redis.call('ZADD', '{EXPIRY_KEY}', now_ms + ttl, key) end
end

local function unindex_expired(max_count)
  local keys = redis.call('ZRANGEBYSCORE', '{EXPIRY_KEY}', 0, now_ms, 'LIMIT', 0, max_count)
  for _, key in ipairs(keys) do update_index(key) end
end

local function publish_change(key)
  local name = key:sub({len(NAMESPACE) + 1})
  redis.pcall('PUBLISH', '{CHANNEL_PREFIX}' .. name:match('^[^:]*'), name)
end
"""
ALLOCATE_REVISION = f"""{_FUNCTIONS}
local revision = next_revision(0)
unindex_expired(1000)
return revision
"""
PUT = f"""{_FUNCTIONS}
local data, expect, ttl = unpack(ARGV)
local stored, revision = unpack(redis.call('HMGET', KEYS[1], 'data', 'revision'))
revision = revision or '0'
if expect ~= '' and expect ~= revision and stored ~= data then return false end
revision = next_revision(revision)
redis.call('HSET', KEYS[1], 'data', data, 'revision', revision)
if ttl == '' then redis.call('PERSIST', KEYS[1]) else redis.call('PEXPIRE', KEYS[1], ttl) end
update_index(KEYS[1])
if stored ~= data then publish_change(KEYS[1]) end
return revision
"""
DELETE = f"""{_FUNCTIONS}
if ARGV[1] == '' or ARGV[1] == redis.call('HGET', KEYS[1], 'revision') then
  if redis.call('DEL', KEYS[1]) == 1 then publish_change(KEYS[1]) end
  update_index(KEYS[1])
end
"""
GET_MANY = """
local rows = {}
for index, key in ipairs(KEYS) do rows[index] = redis.call('HMGET', key, 'data', 'revision') end
return rows
"""
LIST_KEYS = f"""
local from, to, limit = ARGV[1], ARGV[2], tonumber(ARGV[3])
local keys = {{}}
repeat
  local batch = redis.call('ZRANGEBYLEX', '{INDEX_KEY}', from, to, 'LIMIT', 0, limit - #keys)
  for _, key in ipairs(batch) do
    if redis.call('EXISTS', key) == 1 then keys[#keys + 1] = key end
    from = '(' .. key
  end
until #batch == 0 or #keys == limit
return keys
"""
UPDATE_INDEX = f"{_FUNCTIONS} for _, key in ipairs(KEYS) do update_index(key) end"
IS_INDEX_COMPLETE = f"""{_FUNCTIONS}
unindex_expired(-1)
local internal_count = redis.call('EXISTS', '{COUNTER_KEY}', '{INDEX_KEY}', '{EXPIRY_KEY}')
return redis.call('DBSIZE') == redis.call('ZCARD', '{INDEX_KEY}') + internal_count
"""
