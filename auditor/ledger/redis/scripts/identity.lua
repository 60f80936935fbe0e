-- The identity of the latest replica to join, or ''.
return cmsgpack.pack(redis.call('HGET', KEYS[1], 'identity') or '')
