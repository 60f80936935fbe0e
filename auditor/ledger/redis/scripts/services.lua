-- Lists the services, after adding the one given, if any.
local service = cmsgpack.unpack(ARGV[1])
if service then redis.call('SADD', KEYS[1], service) end
return cmsgpack.pack(redis.call('SMEMBERS', KEYS[1]))
