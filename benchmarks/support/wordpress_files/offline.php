<?php
// WordPress asks wordpress.org for updates and news, and sends mail. Here it may do neither.
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This site makes no requests.'));
add_filter('pre_wp_mail', fn() => true);
add_filter('pre_option_show_avatars', fn() => 0);
