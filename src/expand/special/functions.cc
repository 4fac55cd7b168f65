#include "expand/special/functions.h"

#include <cmath>
#include <numbers>
#include <span>
#include <utility>

namespace kermes::expand::special {

using ir::Opcode;
using ir::Term;
using std::numbers::pi;

namespace {

// Each table is the Chebyshev series in t, on [-1, 1], of the function that its comment gives.
// They are interpolants at 64 nodes, worked out to 40 digits, and end where f64 does.

// (1 + 2x) e^(x^2) erfc(x), with t = (x - 3) / (x + 3).
constexpr double kErfc[] = {
    1.1775625741965601e+00,  5.3539045396156764e-03,  -9.3775503422842091e-02,
    5.4366525557443222e-02,  -1.8976596707845208e-02, 4.4534260614627116e-03,
    -6.3355317105531469e-04, 1.7661719523171593e-05,  1.2841532864056671e-05,
    -2.0072285659059913e-06, -1.8075227904148371e-07, 7.5498283438250929e-08,
    1.8856685238386030e-09,  -2.6995190497983639e-09, -1.4600791199391051e-11,
    1.0361607445969489e-10,  1.4757159766234730e-12,  -4.2773400643969110e-12,
    -2.0792249285979901e-13, 1.8134502003176963e-13,  1.9734255745447390e-14,
    -7.2879437375926734e-15, -1.5169878690228116e-15, 2.3514112258781403e-16,
    1.0006111691821667e-16,
};

// erf_inv(x) / (x sqrt(1 + w)), with w = -log(1 - x^2) and t = 2 log(1 + w) / log(38) - 1.
constexpr double kErfInv[] = {
    8.8204098892968807e-01,  6.8223762901703108e-02,  3.8072161897354705e-02,
    -3.1555588245783729e-02, 6.0883584626461552e-03,  2.6430949900311533e-03,
    -1.2653993992590171e-03, -4.0189171038698668e-04, 3.2123806769159143e-04,
    6.6321190830531150e-05,  -8.1569211794610595e-05, -1.2562388259343873e-05,
    2.0726754749253202e-05,  2.8572713765854718e-06,  -5.2205362391769410e-06,
    -7.7162579536867334e-07, 1.2884010580474070e-06,  2.2796166378382111e-07,
    -3.0807378059034092e-07, -6.7750366330678789e-08, 7.0758334378559894e-08,
    1.9278695650138771e-08,  -1.5555698207879243e-08, -5.1397274033108566e-09,
    3.2895749287325154e-09,  1.2766034190140663e-09,  -6.8099219358505721e-10,
    -2.9703157322612782e-10, 1.4240305594857049e-10,  6.5855727428271729e-11,
    -3.1149521705583407e-11, -1.4344814729557405e-11, 7.2365701670005712e-12,
    3.1933858110000849e-12,  -1.7541694009209404e-12, -7.4872249777579140e-13,
    4.2844924109570452e-13,  1.8494678150733286e-13,  -1.0245750401294176e-13,
    -4.6903452495789970e-14, 2.3680373998151814e-14,  1.1859906072548962e-14,
    -5.2972165148399768e-15, -2.9386773499810334e-15, 1.1597369093140122e-15,
    7.1076104777095256e-16,  -2.5241040213287766e-16, -1.6864869320428797e-16,
    5.5403724143345047e-17,  3.9613133946298226e-17,
};

// e^-x I_1(x) (1 + x)^1.5 / x, with t = (x - 8) / (x + 8).
constexpr double kBesselI1[] = {
    4.7289515022906953e-01,  -8.7405596419469420e-02, 3.6979488518311919e-03,
    2.2746620068845164e-02,  -2.1852144275425943e-02, 1.3040768598597572e-02,
    -5.4641861807969939e-03, 1.3824102026918266e-03,  5.6116365089780222e-05,
    -2.5838753083244745e-04, 1.3629044542036128e-04,  -3.5886849557887237e-05,
    1.7134681377647991e-06,  1.7156860169119398e-06,  6.5581447432026564e-08,
    -4.8814600718795455e-07, 1.8706084609377174e-07,  -8.5965848269654022e-09,
    -5.9341481956495549e-09, -5.9236747496763238e-09, 4.5564816691907648e-09,
    -7.2395858651374513e-10, -9.3408372607933710e-11, -1.3846084502692457e-10,
    1.2368390541241411e-10,  -2.0655706023693583e-11, -1.4553040475934848e-12,
    -5.5966437330039587e-12, 3.7948886694193891e-12,  -3.5221318699258078e-13,
    2.9174249166381477e-14,  -2.7536628187439842e-13, 1.0714604085718414e-13,
    3.4818369705724436e-15,  9.6867988624442616e-15,  -1.2543926437959096e-14,
    1.5440988201003845e-15,  2.2553342298970726e-16,  9.6180072782359236e-16,
    -3.7241839525306080e-16, -5.4824858800776779e-17, -4.5651387711384496e-17,
    5.1098910533132198e-17,
};

// lgamma(x) (x + 2) / ((x - 1)(x - 2)), with t = 0.8 log(x) - 1.
constexpr double kLgamma[] = {
    1.8728282352055574e+00,  2.5370039539573119e-01,  1.1140183988717195e-01,
    -1.6757154110620025e-03, -5.6511267688435000e-04, -8.4318195226308240e-07,
    6.1962513470434639e-06,  2.1127572331148474e-07,  -1.1750183268694052e-07,
    7.3952554060680596e-10,  2.1739421432785966e-09,  -2.1057277575514893e-10,
    -1.9640450148701701e-11, 7.2234805044420404e-12,  -5.9105491243655943e-13,
    -1.0899864584752135e-13, 3.5131913207072643e-14,  -1.8881549162191262e-15,
    -8.7510085842746042e-16, 1.8733129595383461e-16,
};

// digamma(x) (x + 1) / (x - its positive zero), with the same t.
constexpr double kDigamma[] = {
    2.5962883442013487e+00,  2.7890444482734461e-01,  1.6353775467348050e-01,
    -1.7533618137539748e-02, 1.9453302944977473e-03,  -3.1085685288638568e-04,
    4.4699981509333132e-05,  -4.0043778126452194e-06, 1.2267701978326997e-07,
    1.2602677474494046e-08,  4.5782211581655076e-10,  -6.9641617305903835e-10,
    9.7306808177992741e-11,  6.8122474703879498e-12,  -3.8674665125089377e-12,
    2.5046388359839599e-13,  1.0395000380621903e-13,  -2.1365951171558432e-14,
    -1.3301863762903775e-15, 9.5168328239106730e-16,
};

// Where those two series hand over to the asymptotic ones.
constexpr int kAsymptotic = 12;

// B_2, B_4, ...
constexpr double kBernoulli[] = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                 5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                 43867.0 / 798, -174611.0 / 330};

bool is_wide(Term x) { return x.element() == ir::ElementType::F64; }
int bernoulli_count(Term x) { return is_wide(x) ? std::ssize(kBernoulli) : 4; }

Term floor(Term x) { return x.apply(Opcode::Floor); }
Term round(Term x) { return x.apply(Opcode::RoundEven); }
Term pow(Term x, Term y) { return x.apply(Opcode::Pow, y); }
Term is_integer(Term x) { return x == floor(x); }
Term is_even(Term x) { return is_integer(x * 0.5); }

// Clenshaw's recurrence. A series can be cut anywhere, so f32 takes only the terms that it sees.
Term chebyshev(std::span<const double> series, Term t) {
  while (!is_wide(t) && std::abs(series.back()) < 0x1p-27) series = series.first(series.size() - 1);
  Term twice = t * 2, sum = t.like(series.back()), previous = t.like(0);
  for (size_t k = series.size() - 2; k > 0; --k) {
    previous = std::exchange(sum, twice * sum - previous + series[k]);
  }
  return t * sum - previous + series[0];
}

// Maps [0, infinity] onto [-1, 1].
Term compress(Term x, double middle) { return 1 - 2 * middle / (x + middle); }

// The sum of weight(2k) B_2k / x^(2k - 2), from k = 1.
Term bernoulli_series(Term x, double (*weight)(double)) {
  Term step = 1 / (x * x), sum = x.like(0);
  for (int k = bernoulli_count(x); k > 0; --k) sum = sum * step + weight(2 * k) * kBernoulli[k - 1];
  return sum;
}

// Below 1, both of these take one step of their recurrence.
Term positive_lgamma(Term x) {
  Term is_small = x < 1, y = is_small.select(x + 1, x);
  Term zeros = (x - 1) * is_small.select(x, x - 2);
  Term near = zeros / (y + 2) * chebyshev(kLgamma, log(y) * 0.8 - 1);
  Term correction = bernoulli_series(x, [](double n) { return 1 / (n * (n - 1)); }) / x;
  Term far = (x - 0.5) * (log(x) - 1) + (correction + (std::log(2 * pi) - 1) / 2);
  return (x < kAsymptotic).select(is_small.select(near - log(x), near), far);
}

Term positive_digamma(Term x) {
  constexpr double kZeroHigh = 1497.0 / 1024, kZeroLow = -0.0002819175316376587;
  Term is_small = x < 1, y = is_small.select(x + 1, x);
  Term near = (y - kZeroHigh - kZeroLow) / (y + 1) * chebyshev(kDigamma, log(y) * 0.8 - 1);
  Term far = log(y) - (0.5 + bernoulli_series(x, [](double n) { return 1 / n; }) / x) / x;
  return (x < kAsymptotic).select(is_small.select(near - 1 / x, near), far);
}

// The first terms as they are, and the rest by the Euler-Maclaurin formula.
Term positive_zeta(Term s, Term q) {
  int first_terms = is_wide(q) ? 10 : 6;
  Term a = q + first_terms, step = 1 / (a * a), series = a.like(0);
  for (int k = bernoulli_count(a); k > 0; --k) {
    series = series * (s + (2 * k - 1)) * (s + 2 * k) * step +
             kBernoulli[k - 1] / std::tgamma(2 * k + 1);
  }
  Term power = pow(a, 1 - s);
  Term sum = (power == 0).select(power, power * (1 / (s - 1) + (0.5 + s / a * series) / a));
  for (int k = first_terms - 1; k >= 0; --k) sum = sum + pow(q + k, -s);
  return sum;
}

}  // namespace

// Rounding x^2 would cost x^2 ulp in its exponential, so x is split into a short part and the rest.
Term erfc(Term x) {
  Term size = min(abs(x), 28), high = floor(size * 128) * (1.0 / 128);
  Term scaled = chebyshev(kErfc, compress(size, 3)) / (1 + 2 * size);
  Term tail = scaled * exp((high - size) * (high + size)) * exp(-high * high);
  return (x < 0.5).select(1 - x.apply(Opcode::Erf), tail);
}

Term erf_inv(Term x) {
  Term one_plus_w = 1 - log((1 - x) * (1 + x));
  Term factor = sqrt(one_plus_w) * chebyshev(kErfInv, log(one_plus_w) * (2 / std::log(38)) - 1);
  return x * (abs(x) == 1).select(x.like(INFINITY), factor);
}

Term bessel_i1e(Term x) {
  Term size = abs(x), share = (size == INFINITY).select(x.like(1), size / (1 + size));
  return copy_sign(share * chebyshev(kBesselI1, compress(size, 8)) / sqrt(1 + size), x);
}

// gamma(x) gamma(-x) = -pi / (x sin(pi x))
Term lgamma(Term x) {
  Term size = abs(x), direct = positive_lgamma(size);
  Term sine = (abs(x - round(x)) * pi).apply(Opcode::Sin);
  Term reflected = -log(sine / pi) - (log(size) + direct);
  return ((size == INFINITY) | (x == 0))
      .select(x.like(INFINITY), (x < 0).select(reflected, direct));
}

// digamma(x) = digamma(1 - x) - pi / tan(pi x)
Term digamma(Term x) {
  Term is_left = x <= 0, direct = positive_digamma(is_left.select(1 - x, x));
  Term reflected = direct - pi / ((x - round(x)) * pi).apply(Opcode::Tan);
  return is_left.select(is_integer(x).select(x.like(NAN), reflected), direct);
}

Term polygamma(Term n, Term x) {
  Term size = round(exp(positive_lgamma(n + 1))) * zeta(n + 1, x);
  Term result = (n == 0).select(digamma(x), is_even(n).select(-size, size));
  return (is_integer(n) & (n >= 0)).select(result, x.like(NAN));
}

// If q is negative, the terms up to zero are those of one more series, less its tail.
Term zeta(Term s, Term q) {
  Term is_left = q <= 0, nan = q.like(NAN), infinity = q.like(INFINITY);
  Term right = positive_zeta(s, is_left.select(q - floor(q), q));
  Term left = positive_zeta(s, floor(q) + 1 - q) - positive_zeta(s, 1 - q);
  Term both = is_integer(q).select(is_even(s).select(infinity, nan),
                                   is_even(s).select(right + left, right - left));
  Term sum = is_left.select(is_integer(s).select(both, nan), right);
  return (s == 1).select(infinity, (s < 1).select(nan, sum));
}

}  // namespace kermes::expand::special
