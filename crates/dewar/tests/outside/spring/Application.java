package shop;

import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.autoproxy.DefaultAdvisorAutoProxyCreator;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.annotation.AnnotationMatchingPointcut;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.cache.annotation.AnnotationCacheOperationSource;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.concurrent.ConcurrentMapCacheManager;
import org.springframework.cache.interceptor.CacheInterceptor;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.event.EventListener;

/**
 * Has Spring inject fields, proxy a bean, evaluate expressions and deliver an event. It is no {@code @Configuration},
 * because Debian's Spring cannot generate subclasses on any VM.
 */
@Import({Application.Lookup.class, DefaultAdvisorAutoProxyCreator.class})
public class Application {
    interface Prices {
        int of(String item);
    }

    static class Lookup implements Prices {
        @Autowired
        private AtomicInteger lookups;

        @Value("#{T(java.lang.Math).max(3, 7) * 10}")
        private int rate;

        @Override
        @Cacheable(cacheNames = "prices", key = "#item.toLowerCase()")
        public int of(String item) {
            lookups.incrementAndGet();
            return item.length() * rate;
        }
    }

    private final AtomicInteger lookups = new AtomicInteger();

    public Application() {}

    @Bean
    AtomicInteger lookups() {
        return lookups;
    }

    @Bean
    static CacheInterceptor interceptor() {
        var interceptor = new CacheInterceptor();
        interceptor.setCacheManager(new ConcurrentMapCacheManager());
        interceptor.setCacheOperationSources(new AnnotationCacheOperationSource());
        return interceptor;
    }

    @Bean
    static Advisor caching(CacheInterceptor interceptor) {
        return new DefaultPointcutAdvisor(AnnotationMatchingPointcut.forMethodAnnotation(Cacheable.class), interceptor);
    }

    @EventListener
    public void onTotal(Long total) {
        System.out.println(total + " after " + lookups + " lookups");
    }

    public static void main(String[] args) {
        try (var context = new AnnotationConfigApplicationContext(Application.class)) {
            Prices prices = context.getBean(Prices.class);
            long total = 0;
            for (int i = 0; i < 10_000; i++) {
                total += prices.of((i % 2 == 0 ? "Nail" : "nail") + i % 25);
            }
            context.publishEvent(total);
        }
        System.out.println(Application.class.getProtectionDomain().getCodeSource().getLocation());
    }
}
