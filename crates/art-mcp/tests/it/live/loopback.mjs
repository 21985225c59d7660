// The suite's servers name no host, and so would listen on every interface.
import net from "node:net";

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  // This form binds at once, which those of them rely on that read their port straight away.
  const handle = net._createServerHandle("127.0.0.1", port, 4);
  return listen.call(this, handle, ...rest.filter((argument) => typeof argument === "function"));
};
