"""What holds outside the browser holds inside it."""

import select
import socket
import ssl

import trustme

from tests.browser.looking import BLUE, COLUMNS, RED, colours, image_of, page, square
from tests.support.site import Reply, html, redirect


def test_credentials_and_cookies_go_to_the_site_alone(serve, product):
    other = serve({"/frame": page("<img src=/in-frame.png>"), "*": square(BLUE)})
    away = f"http://other.test:{other.port}"
    peek = f"fetch('{away}/private').then(() => fetch('/read'), () => fetch('/unreadable'))"
    body = f"""<img src=/own.png><img src=/moved.png><img src={away}/i.png>
        <iframe src={away}/frame></iframe><script>{peek}</script>"""
    site = serve(
        {
            "/": Reply(page(body), headers={"Set-Cookie": "id=7; HttpOnly"}),
            "/own.png": square(RED),
            "/moved.png": redirect(f"{away}/target.png"),
        }
    )
    options = ";username=ann;password=secret;header=X-Key: key;user_agent=Ours/1"
    hosts = {"MARSHAL_HOSTS": "other.test=127.0.0.1,*="}
    (row,) = product.harvest(site.url(options), "--columns", COLUMNS, env=hosts).rows
    assert {RED, BLUE} <= colours(image_of(row))
    assert {"/i.png", "/target.png", "/frame", "/in-frame.png"} <= set(other.paths())
    names = ("Authorization", "X-Key", "Cookie", "User-Agent")
    for request in other.requests:
        assert [request.headers[name] for name in names] == [None, None, None, "Ours/1"]
    (own,) = [request for request in site.requests if request.path == "/own.png"]
    assert [own.headers[name] for name in names] == [
        "Basic YW5uOnNlY3JldA==",
        "key",
        "id=7",
        "Ours/1",
    ]
    assert (site.count("/read"), site.count("/unreadable")) == (0, 1)


def test_a_public_page_reaches_no_private_address_and_no_file(serve, product, tmp_path):
    """The page comes through a proxy, which makes it public. The private sockets are the test's."""
    (tmp_path / "red.png").write_bytes(square(RED).body)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        inside = f"127.0.0.1:{tcp.getsockname()[1]}"
        body = f"""<img src=/blue.png><img src=http://{inside}/><img src=/inwards.png>
            <img src={(tmp_path / "red.png").as_uri()}><iframe src=http://{inside}/></iframe>
            <link rel=preconnect href=http://{inside}/><script>
            fetch("http://{inside}/"); new WebSocket("ws://{inside}/"); open("http://{inside}/");
            new Worker(URL.createObjectURL(new Blob(["fetch('http://{inside}/')"])));
            const peer = new RTCPeerConnection({{iceServers: [
                {{urls: "stun:127.0.0.1:{udp.getsockname()[1]}"}}]}});
            peer.createDataChannel(""); peer.setLocalDescription();</script>"""
        proxy = serve(
            {
                "http://public.test/": page(body),
                "http://public.test/blue.png": square(BLUE),
                "http://public.test/inwards.png": redirect(f"http://{inside}/"),
            }
        )
        connection = f"http://public.test;proxy={proxy.origin};captureDelay=700"
        (row,) = product.harvest(connection, "--columns", COLUMNS).rows
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert colours(image_of(row)) & {RED, BLUE} == {BLUE}
    assert all(path.startswith("http://public.test/") for path in proxy.paths())


def test_limits_robots_and_our_own_authority_hold_for_a_pages_parts(serve, product, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    many = "".join(f"<img src=/{number}.png>" for number in range(12))
    routes = {
        "/robots.txt": Reply("User-agent: *\nDisallow: /secret", type="text/plain"),
        "/": html("", "/large", "/disallowed", body=many),
        "/large": page("<img src=/large.png>"),
        "/large.png": Reply(square(RED).body + bytes(20_000), type="image/png"),
        "/disallowed": page("<img src=/secret.png>"),
        "*": Reply(square(BLUE).body, type="image/png", delay=0.05),
    }
    site = serve(routes, tls=tls)
    connection = site.url(";max_page_size=10;max_connections_per_host=2")
    trust = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    rows = product.harvest(connection, "--columns", COLUMNS, env=trust, status=3).by_path()
    assert BLUE in colours(image_of(rows["/"]))
    assert RED not in colours(image_of(rows["/large"]))
    assert "max_page_size" in rows["/large"]["Error"]
    assert "robots.txt" in rows["/disallowed"]["Error"]
    assert (site.count("/secret.png"), site.most_at_once) == (0, 2)
