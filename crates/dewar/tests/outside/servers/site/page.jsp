<%@ page session="false" %>${6 * 7} <%= java.util.List.of(request.getMethod(), request.isSecure()) %>
