package site;

import java.io.IOException;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.servlet.ServletHolder;
import org.eclipse.jetty.util.ssl.SslContextFactory;
import org.eclipse.jetty.webapp.WebAppContext;

/** Takes the ports for HTTP and for TLS. */
final class JettyServer extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.setContentType("application/json;charset=utf-8");
        response.getWriter().write(Catalog.cheapest(request.getParameter("name")));
    }

    void main(String[] ports) throws Exception {
        var server = new Server();
        var tls = new SslContextFactory.Server();
        tls.setKeyStorePath("keys.p12");
        tls.setKeyStorePassword("password");
        ServerConnector[] connectors = {new ServerConnector(server), new ServerConnector(server, tls)};
        for (int i = 0; i < connectors.length; i++) {
            connectors[i].setHost("127.0.0.1");
            connectors[i].setPort(Integer.parseInt(ports[i]));
        }
        server.setConnectors(connectors);
        var site = new WebAppContext("site", "/");
        site.addServlet(new ServletHolder(this), "/items");
        server.setHandler(site);
        server.setStopAtShutdown(true);
        server.start();
    }
}
