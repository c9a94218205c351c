-- Atomically counts one call against all KEYS, unless any limit is exceeded, using the generic cell rate algorithm (GCRA).
-- ARGV has two values for each key: the interval between calls in microseconds, and the burst size.
-- Returns the 1-based index of the key with the maximum retry delay, or 0, and that delay in microseconds.
local time = redis.call("TIME")
local now = time[1] * 1000000 + time[2]
local arrival_times, exceeded_index, max_retry_delay = {}, 0, 0
for index, key in ipairs(KEYS) do
  local interval, burst_size = tonumber(ARGV[2 * index - 1]), tonumber(ARGV[2 * index])
  arrival_times[index] = math.max(tonumber(redis.call("GET", key)) or now, now) + interval
  local retry_delay = arrival_times[index] - interval * burst_size - now
  if retry_delay > max_retry_delay then
    exceeded_index, max_retry_delay = index, retry_delay
  end
end
if exceeded_index == 0 then
  for index, key in ipairs(KEYS) do
    local ttl_ms = math.ceil((arrival_times[index] - now) / 1000)
    redis.call("SET", key, string.format("%.0f", arrival_times[index]), "PX", string.format("%.0f", ttl_ms))
  end
end
return { exceeded_index, max_retry_delay }
